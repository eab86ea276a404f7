"""The `pyi` backend of a library: stubs for its Python package, and for its namespace under `torch.ops`."""

from collections.abc import Iterator

from schemac import ir
from schemac.base.output import File
from schemac.base.tree import installed_package
from schemac.context.library import LibraryContext
from schemac.emit.stubs.modules import Definitions, Stubs
from schemac.emit.stubs.package import as_stub_packages
from schemac.emit.stubs.signatures import CallRules, plain_return
from schemac.emit.stubs.types import DISPATCHER_RETURNS, hint
from schemac.lowering.names import python_parameter
from schemac.lowering.python_literals import result_class_name


class Pyi:
    name = "pyi"

    def emit(self, library: ir.Library, context: LibraryContext) -> Iterator[File]:
        if context.options.stub_package:  # only a stub package can add to `torch.ops`
            stubs = _LibraryStubs(library, CallRules(), installed_package("torch"), context)
            files = as_stub_packages(stubs.of_modules() | stubs.of_torch_ops())
        else:
            files = _LibraryStubs(library, CallRules(), None, context).of_modules()
        return (File(path, text) for path, text in files.items())


class _LibraryStubs(Stubs):
    def _result_hint(self, function: ir.PythonFunction, overload: ir.Overload, module: str) -> str:
        """Named returns come back as a named tuple of the function's module."""
        schema = overload.operator.schema
        if not schema.field_names:
            return plain_return(schema.returns, DISPATCHER_RETURNS)
        name = result_class_name(function, overload)
        self._result_classes.setdefault(module, {})[name] = _named_tuple(name, schema)
        return name

    def _overloads(self, function: ir.PythonFunction, module: str) -> list[str]:
        """The first overload carries the function's docstring."""
        first, *others = super()._overloads(function, module)
        return [f"{first.removesuffix(' ...')}\n    {function.doc!a}", *others]

    def _definitions(self) -> tuple[dict[str, Definitions], Definitions]:
        """The package also exports its submodules."""
        modules, methods = super()._definitions()
        submodules = [function.module for function in self._library.python_functions if function.module]
        modules[self._context.python_module("")] |= {name: f"from . import {name} as {name}" for name in submodules}
        return modules, methods


def _named_tuple(name: str, schema: ir.Schema) -> str:
    lines = [f"class {name}(_typing.NamedTuple):"]
    for index, each in enumerate(schema.returns):
        # A named tuple renames a field that starts with `_`, which is then reached only by position.
        field = f"field{index}" if each.name[0] == "_" else python_parameter(each.name)
        hides_method = "  # type: ignore[assignment]" * (field in ("count", "index"))
        lines.append(f"    {field}: {hint(DISPATCHER_RETURNS, each.type)}{hides_method}")
    return "\n".join(lines)


BACKEND = Pyi()
