"""Every release's operator file can be read. These fetch wheels, so pytest collects them only by name."""

import os
import sys

import pytest

import schemac
from harness import toolchain
from schemac.profiles.releases import described_releases
from tests.profiles import wheels

OLDER = [f"2.{minor}" for minor in range(1, 13)]
RELEASES = OLDER + described_releases()
ATEN = "torchgen/packaged/ATen/native"
SCHEMAS = f"""
from torchgen.gen import parse_native_yaml
for function in parse_native_yaml("{ATEN}/native_functions.yaml", "{ATEN}/tags.yaml").native_functions:
    print(function.func)
"""


def source(release):
    return wheels.unpacked(release) / ATEN / "native_functions.yaml"


@pytest.mark.parametrize("release", RELEASES)
def test_it_has_torchgens_operators_and_survives_json(release):
    result = schemac.compile(source(release), ["json"])
    assert schemac.from_json(result.files["aten.json"]) == result.library
    theirs = toolchain.run(sys.executable, "-c", SCHEMAS, cwd=wheels.unpacked(release), env=os.environ)
    assert sorted(str(operator.schema) for operator in result.library.operators) == sorted(theirs.splitlines())


@pytest.mark.parametrize("release", RELEASES)
def test_check_finds_no_errors(release):
    found = schemac.check(source(release))
    assert [diagnostic for diagnostic in found if diagnostic.severity != "warning"] == []
    assert ("unknown-release" in [diagnostic.code for diagnostic in found]) == (release in OLDER)


@pytest.mark.parametrize("release", RELEASES[1:])
def test_diff_from_the_release_before(release):
    changes = schemac.diff(wheels.wheel(RELEASES[RELEASES.index(release) - 1]), wheels.wheel(release))
    assert "added" in {change.kind for change in changes}


@pytest.mark.parametrize("release", OLDER)
def test_without_a_profile_it_explains_but_writes_no_code(release, errors):
    assert f"no profile for the C++ of PyTorch {release}" in schemac.explain(source(release), "add.Tensor")
    assert [error.code for error in errors(source(release), ["pyi", "cpp"])] == ["unknown-release"]
