"""The `pyi` backend: type stubs for the Python functions, Tensor's methods and `torch.ops`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from schemac import ir
from schemac.backends.pyi import handwritten, torch_ops
from schemac.backends.pyi.results import ResultClasses
from schemac.backends.pyi.signatures import Signatures, definition
from schemac.backends.pyi.types import PRELUDE
from schemac.context import Context
from schemac.inputs import exists, glob, read_text
from schemac.output import File
from schemac.templates import indented
from schemac.tree import installed_package

# A call takes the first overload that fits, so one may shadow another. A field may take the name of one of
# tuple's methods, and an operator's `__call__` is narrower than the one it inherits.
_PRAGMA = '# mypy: disable-error-code="overload-cannot-match, overload-overlap, override"'
_SHARED_BANNER = (
    "# Part of schemac. Declares the namespaces of `torch.ops` that have stubs in this folder. Do not edit."
)
Definitions = dict[str, str]


class Pyi:
    name = "pyi"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        context.require_release()
        is_package = context.options.stub_package
        torch = context.tree.torch or (installed_package("torch") if is_package else None)
        files = _Stubs(torch, context).of_library(library)
        if is_package and torch:
            files = _as_stub_package(files, torch, context)
        return (File(path, text) for path, text in files.items())


class _Stubs:
    """`torch` is the folder that has PyTorch's own stubs, if there is one."""

    def __init__(self, torch: Path | None, context: Context) -> None:
        self._torch = torch
        self._context = context
        self._header = f"# {context.banner}\n{_PRAGMA}\n\n{PRELUDE}\n"

    def of_library(self, library: ir.Library) -> dict[str, str]:
        modules, methods = _definitions(library, self._context)
        files = {}
        for module, definitions in modules.items():
            is_package = "." not in module
            path = module.replace(".", "/") + ("/__init__.pyi" if is_package else ".pyi")
            files[path] = self._header + handwritten.over_module(self._host(path), definitions)
        if methods:
            files |= self._tensor(methods, [module for module in modules if module.startswith("torch._C.")])
        if self._torch or self._context.tree.tags:
            files |= self._ops(library)
        return files

    def _tensor(self, methods: Definitions, submodules: list[str]) -> dict[str, str]:
        path = "torch/_C/__init__.pyi"
        if merged := handwritten.over_class(self._host(path), "TensorBase", methods):
            return {
                path: self._header + handwritten.exporting(merged, [each.rpartition(".")[2] for each in submodules])
            }
        body = indented("\n".join(methods.values()), "    ")
        return {"torch/_C/_TensorBase.pyi": f"{self._header}class TensorBase:\n{body}\n"}

    def _ops(self, library: ir.Library) -> dict[str, str]:
        by_namespace: dict[str, list[ir.Operator]] = {}
        for operator in library.operators:
            by_namespace.setdefault(operator.namespace, []).append(operator)
        files = {}
        for namespace, operators in by_namespace.items():
            path = torch_ops.module_name(namespace).replace(".", "/") + ".pyi"
            files[path] = (
                f"{self._header}{torch_ops.IMPORTS}\n{torch_ops.namespace_stub(operators, self._context.profile)}"
            )
        if host := self._host("torch/_ops.py"):
            # With `aten`, so that a library's stubs can share a folder with PyTorch's.
            text = torch_ops.declare_namespaces(host, sorted({"aten", *by_namespace}))
            files["torch/_ops.pyi"] = f"{_SHARED_BANNER}\n{text}"
        return files

    def _host(self, path: str) -> str:
        if self._torch is None or not path.startswith("torch/") or not exists(self._torch.parent / path):
            return ""
        return read_text(self._torch.parent / path)


def _definitions(library: ir.Library, context: Context) -> tuple[dict[str, Definitions], Definitions]:
    """What each module holds, and Tensor's methods."""
    signatures, results = Signatures(context.profile), ResultClasses(context)
    used = dict.fromkeys(["", *[function.module for function in library.python_functions]])
    names = {name: context.python_module(name) for name in used}
    modules: dict[str, Definitions] = {module: {} for module in names.values()}
    methods: Definitions = {}
    for function in library.python_functions:
        module = names[function.module]
        returns = [results.hint(function, overload, module) for overload in function.overloads]
        owner = methods if function.is_method else modules[module]
        lines = signatures.of_function(function, returns)
        if not context.profile.python_arg_parser:  # PyTorch's docstrings are in its own stubs
            lines[0] = f"{lines[0].removesuffix(' ...')}\n    {function.doc!a}"
        owner[function.name] = definition(lines)
    for module, classes in results.by_module.items():
        modules[module] = classes | modules.get(module, {})
    if not context.profile.python_arg_parser:
        modules[names[""]] |= {name: f"from . import {name} as {name}" for name in names if name}
    return modules, methods


def _as_stub_package(files: Mapping[str, str], torch: Path, context: Context) -> dict[str, str]:
    """Stub packages (PEP 561). PyTorch's is partial: checkers take its modules, and all others from PyTorch."""
    files = dict(files)
    # pyright sees none of PyTorch's own stubs that this package lacks. A library's files must not replace ours.
    for path in glob(torch, "**/*.pyi") if context.tree.torch else ():
        if (name := f"torch/{path.relative_to(torch).as_posix()}") not in files:
            files[name] = read_text(path)
    files["torch/py.typed"] = "partial\n"
    return {_in_stub_package(path): text for path, text in files.items()}


def declare_neighbours(files: dict[str, str], folder: Path) -> None:
    """Adds to `torch.ops` in `files` the namespaces whose stubs other sources have written to `folder`."""
    for path in files.keys() & {"torch/_ops.pyi", "torch-stubs/_ops.pyi"}:
        names = [stub.stem.removeprefix("_ops_") for stub in glob((folder / path).parent, "_ops_*.pyi")]
        files[path] = torch_ops.declare_namespaces(files[path], list(filter(str.isidentifier, names)))


def _in_stub_package(path: str) -> str:
    package, _, rest = path.partition("/")
    return f"{package}-stubs/{rest}"


BACKEND = Pyi()
