"""schemac as users install it, away from this checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import toolchain

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
USES_IT = """
import sys, torch, schemac
assert schemac.__file__.startswith(sys.argv[1])
assert len(schemac.compile(schemac.installed_torch_yaml(), "cpp,registration,python,pyi").files) > 7000
ops = schemac.load(sys.argv[2], stub=False)
print(ops.swiglu(torch.zeros(1), torch.ones(1)).item(), ops.blend(torch.zeros(1), torch.ones(1)).item())
"""


def files_in(package):
    return {
        path.relative_to(package) for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    """The forms that pip can install schemac from. The wheel is built from the sdist, as by `python -m build`."""
    clone = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "schemac", clone / "schemac", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "CHANGELOG.md", "MANIFEST.in"):
        shutil.copy(ROOT / name, clone)
    for words in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm all"):
        toolchain.run("git", *words.split(), cwd=clone)
    toolchain.run(sys.executable, "-m", "build", "--no-isolation", cwd=clone)
    (wheel,), (sdist,) = clone.glob("dist/*.whl"), clone.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{clone.as_uri()}"}


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_an_installation_is_whole(forms, form, example, tmp_path):
    """All three forms install the same files, so the first builds the example and the others find it in the cache."""
    site = tmp_path / "site"
    toolchain.run(
        sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, forms[form]
    )
    assert files_in(site / "schemac") == files_in(ROOT / "schemac")
    environment = os.environ | {"PYTHONPATH": str(site), "SCHEMAC_CACHE": str(forms["wheel"].parent / "cache")}
    assert toolchain.run(sys.executable, "-c", USES_IT, site, example, cwd=tmp_path, env=environment) == "0.0 0.5\n"
    assert toolchain.run(site / "bin/schemac", "--version", env=environment).startswith("schemac 0.")
