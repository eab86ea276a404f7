"""Finding the files that go with PyTorch's native_functions.yaml, in a wheel or a source checkout."""

import re
from pathlib import Path

from attrs import frozen

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.inputs import exists, package_folder, read_text, resolve
from schemac.base.options import StrPath

SHIM_LIST = "torchgen/aoti/fallback_ops.py"


@frozen
class Tree:
    """The places of the files that go with PyTorch's operator file. A file that was not found is None."""

    tags: Path | None
    deprecated: Path | None
    templates: Path | None
    autograd_templates: Path | None
    shims: Path | None
    torch: Path | None  # the Python package, if it has its stubs
    aot_ops: Path | None
    release: str  # empty if it could not be found


def find_tree(
    source: Path,
    *,
    tags: StrPath | None = None,
    deprecated: StrPath | None = None,
    templates: StrPath | None = None,
    autograd_templates: StrPath | None = None,
    shims: StrPath | None = None,
    aot_ops: StrPath | None = None,
    release: str | None = None,
) -> Tree:
    """Finds the parts of the tree that the keywords do not name. An empty `aot_ops` means that there are none.

    `source` lies in a wheel's `torchgen/packaged/ATen/native/`, or in a checkout's `aten/src/ATen/native/`.
    """
    native = resolve(source).parent
    aten = native.parent
    root = aten.parent.parent.parent  # site-packages, or the checkout
    is_aten = aten.name == "ATen"
    autograd = [aten.parent / "autograd", root / "tools/autograd"] if is_aten else []
    return Tree(
        tags=_choose(tags, [native / "tags.yaml"]),
        deprecated=_choose(deprecated, [folder / "deprecated.yaml" for folder in autograd]),
        templates=_choose(templates, [aten / "templates"] if is_aten else []),
        autograd_templates=_choose(autograd_templates, [folder / "templates" for folder in autograd]),
        shims=_choose(shims, [root / SHIM_LIST] if is_aten else []),
        torch=root / "torch" if is_aten and exists(root / "torch/_C/__init__.pyi") else None,
        aot_ops=None if aot_ops == "" else _choose(aot_ops, [root / "torch/_native/ops"]),
        release=_release(release or _version(aten, templates)) or release or "",
    )


def _choose(given: StrPath | None, candidates: list[Path]) -> Path | None:
    return Path(given) if given is not None else next(filter(exists, candidates), None)


def _version(aten: Path, templates: StrPath | None) -> str:
    """That of the file's tree, of its templates' tree, or else of the torchgen that would be run on it."""
    folders = [aten, *([resolve(templates).parent] if templates else [])]
    roots = [each.parent.parent.parent for each in folders if each.name == "ATen"] + _torchgen_roots()
    path = _choose(None, [root / name for root in roots for name in ("version.txt", "torch/version.py")])
    return read_text(path) if path else ""


def _torchgen_roots() -> list[Path]:
    """The working folder if it is a checkout, and the folder that PyTorch is installed in."""
    installed = package_folder("torchgen")
    return [Path()] * exists(Path("torchgen")) + ([installed.parent] if installed else [])


def _release(version: str) -> str | None:
    """`2.13` from `2.13.0a0`, or from the line `__version__ = '2.13.0+cpu'`."""
    match = re.search(r"^(?:__version__\s*=\s*.)?(\d+\.\d+)", version, re.MULTILINE)
    return match[1] if match else None


def find_shim_list(source: Path) -> Path | None:
    """That of the tree, of the working folder or of the installed PyTorch."""
    return find_tree(source).shims or _choose(None, [root / SHIM_LIST for root in _torchgen_roots()])


def installed_torch_yaml() -> Path:
    """The native_functions.yaml of the installed PyTorch."""
    return installed_package("torchgen") / "packaged/ATen/native/native_functions.yaml"


def installed_package(name: str) -> Path:
    """The folder of `torch` or `torchgen`, found without importing it."""
    if folder := package_folder(name):
        return folder
    raise CompileError(Diagnostic("no-pytorch", "PyTorch is not installed", Location("<torch>")))
