"""The headers declare what torchgen's declare, in the same order."""

import re

import pytest

import schemac
from harness import peer
from tests.support.declarations import declarations, declarations_in_order, first_difference, includes_in_order

pytestmark = pytest.mark.slow
LAYOUTS = {
    "per-operator": (["--per-operator-headers"], {}),
    "aggregated, all devices": (
        ["--mps", "--xpu", "--mtia"],
        {"per_operator_headers": False, "devices": ["mps", "xpu", "mtia"]},
    ),
}


@pytest.fixture(scope="module", params=LAYOUTS)
def headers(request, tmp_path_factory):
    """Returns our headers and torchgen's, each as a dict from path to text."""
    flags, options = LAYOUTS[request.param]
    out = tmp_path_factory.mktemp("torchgen")
    peer.generate(out, "--generate", "headers", "--headeronly-install-dir", out / "torch/headeronly/core", *flags)
    theirs = {path.relative_to(out).as_posix(): path.read_text() for path in out.rglob("*.h")}
    del theirs["ATen/VmapGeneratedPlumbing.h"]  # of the `vmap` backend
    return schemac.compile(peer.ATEN_YAML, ["cpp"], **options).files, theirs


def test_same_files(headers):
    ours, theirs = headers
    assert ours.keys() ^ theirs.keys() == {"ATen/core/enum_tag.h"}  # ours forwards to torch/headeronly


def test_same_declarations(headers):
    ours, theirs = headers
    total = 0
    for path, text in theirs.items():
        found, expected = declarations_in_order(ours[path]), declarations_in_order(text)
        assert first_difference(found, expected) is None, path
        total += len(expected)
    assert total > 45_000


def test_same_includes(headers):
    """The includes are torchgen's, but for the `_meta.h` files that it includes and never writes."""
    ours, theirs = headers
    for path, text in theirs.items():
        expected = includes_in_order(text)
        if path == "ATen/NativeMetaFunctions.h":
            expected = [header for header in expected if header in theirs or not header.startswith("ATen/ops/")]
        assert includes_in_order(ours[path]) == expected, path


def test_same_registration_comments(headers):
    ours, theirs = (re.findall(r"; // (\{.*)", files["ATen/RegistrationDeclarations.h"]) for files in headers)
    assert len(ours) > 3000
    assert ours == theirs


def test_the_comparison_sees_a_changed_default():
    assert declarations("namespace a { int f(int x=1) { return 0; } }") == declarations("namespace a {int f(int x=1);}")
    assert declarations("namespace a { int f(int x=1); }") != declarations("namespace a { int f(int x=2); }")
    assert declarations("namespace a { int f(); }") != declarations("namespace b { int f(); }")
