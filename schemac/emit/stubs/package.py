"""Stub packages (PEP 561), such as `torch-stubs`, which several sources may write into one folder."""

from collections.abc import Mapping
from pathlib import Path

from schemac.base.inputs import glob
from schemac.emit.stubs import torch_ops


def as_stub_packages(files: Mapping[str, str]) -> dict[str, str]:
    """Returns the files with their paths moved into stub packages.

    `torch-stubs` is marked as partial, so checkers take the modules that it lacks from PyTorch itself.
    """
    return {_in_stub_package(path): text for path, text in {**files, "torch/py.typed": "partial\n"}.items()}


def declare_neighbours(files: dict[str, str], folder: Path) -> None:
    """Updates the stub of `torch.ops` in `files` to declare the namespaces that already have stubs in `folder`."""
    for path in files.keys() & {"torch/_ops.pyi", "torch-stubs/_ops.pyi"}:
        names = [stub.stem.removeprefix("_ops_") for stub in glob((folder / path).parent, "_ops_*.pyi")]
        files[path] = torch_ops.declare_namespaces(files[path], list(filter(str.isidentifier, names)))


def _in_stub_package(path: str) -> str:
    package, _, rest = path.partition("/")
    return f"{package}-stubs/{rest}"
