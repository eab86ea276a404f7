"""The `python` backend of a library: its package's modules, and the extension `_C` that they call."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from schemac import ir
from schemac.backends.library.python.functions import function_source, is_called_plainly, packet_source, result_class
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import include

_NOT_A_WORD = re.compile(r"\W", re.ASCII)
# A registration with one of these strategies is idle unless a gradient is wanted, so a call may skip it otherwise.
_GENERATED_AUTOGRAD = (
    ir.Strategy.FORMULA_GRADIENT,
    ir.Strategy.GRADIENT_ON_COPY,
    ir.Strategy.NO_DERIVATIVE,
    ir.Strategy.NO_DERIVATIVE_OF_WRITES,
)


class Python:
    name = "python"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        yield from _extension_files(library, context)
        yield from _package_files(library, context)

    def skips(self, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
        return context.profile.skips_python(operator)


def _extension_files(library: ir.Library, context: Context) -> Iterator[File]:
    """A wheel of PyTorch does not export enough of PythonArgParser, so a library has its own, in schemac/python.h."""
    plain = [operator for operator in library.operators if operator.variants and is_called_plainly(operator)]
    rows = [_row(operator, library) for operator in plain]
    yield context.render("python_extension", includes=include(context.path_of("operators")), body="\n".join(rows))
    yield from context.support_files("python_extension")


def _package_files(library: ir.Library, context: Context) -> Iterator[File]:
    yield context.render("python_support")
    yield File(f"{library.name}/py.typed", "")
    # In a package of their own, so that they can import each other and cannot hide a function.
    extras = [_NOT_A_WORD.sub("_", PurePath(path).stem) for path in library.python]
    for name, text in zip(extras, library.python_texts, strict=True):
        yield File(f"{library.name}/_python/{name}.py", text)
    modules = sorted({function.module for function in library.python_functions} - {""})
    for module in modules:
        yield context.render("python_package", module=module, body=_body(library, module, []))
    ending = [f"from . import {module}" for module in modules]
    ending += map(packet_source, _overloaded(library))
    ending.append("_schemac_support.key_compile_caches(_schemac_C)")
    ending += [f"_schemac_support.run_extras({', '.join(map(ascii, extras))})"] * bool(extras)
    yield context.render("python_package", module="__init__", body=_body(library, "", ending))


def _overloaded(library: ir.Library) -> list[list[ir.Operator]]:
    """Returns the operators of each name that has several overloads, not counting out variants."""
    by_name: dict[str, list[ir.Operator]] = {}
    for operator in library.in_overload_order():
        by_name.setdefault(operator.name.name, []).append(operator)
    return [operators for operators in by_name.values() if sum(not operator.schema.outs for operator in operators) > 1]


def _row(operator: ir.Operator, library: ir.Library) -> str:
    may_skip_autograd = any(row.strategy in _GENERATED_AUTOGRAD for row in library.registrations_of(operator))
    name, skips = operator.name.identifier, str(may_skip_autograd).lower()
    struct, count = f"{operator.namespace}::_ops::{name}", len(operator.schema.arguments)
    return f'schemac::python::method<{struct}, {count}, {skips}>("op_{name}"),'


def _body(library: ir.Library, module: str, ending: list[str]) -> str:
    functions = [function for function in library.python_functions if function.module == module]
    classes = dict.fromkeys(result_class(each, overload) for each in functions for overload in each.overloads)
    exports = f"__all__ = {[function.name for function in functions]}"
    return "\n\n\n".join(filter(None, [exports, *classes, *map(function_source, functions), "\n".join(ending)]))


BACKEND = Python()
