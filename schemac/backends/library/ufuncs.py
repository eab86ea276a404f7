"""Helpers that the `cpu` and `cuda` backends of a library share."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.library.formulas import formula_files, formula_object
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import include, quoted_includes
from schemac.emit.ufuncs import LoweredUfunc


def lowered_ufuncs(library: ir.Library, context: Context) -> Iterator[LoweredUfunc]:
    """Yields each ufunc of the library with its C++ parameters.

    They use the dispatch stubs of schemac/stub.h, since ATen's depend on how libtorch itself was built.
    """
    for ufunc in library.ufuncs:
        operator = ufunc.group.functional
        yield LoweredUfunc(ufunc, context, f"{operator.namespace}::{operator.name.name}", macro_prefix="SCHEMAC_")


def loop_files(kind: str, ufunc: LoweredUfunc, library: ir.Library, context: Context, **values: str) -> Iterator[File]:
    """Yields the source that has a ufunc's loops, and the generated and fixed headers that it includes."""
    formula = include(context.path_of("formula", name=ufunc.name)) if ufunc.operator.formula else ""
    yield context.render(kind, name=ufunc.name, formula=formula, headers=quoted_includes(library.headers), **values)
    yield from formula_files(ufunc.operator, context)
    yield from context.support_files(kind)


def formula_in_loop(ufunc: LoweredUfunc) -> str:
    """Returns the C++ that makes the formula's object inside a loop, which is a template over `scalar_t`."""
    pairs = zip(ufunc.ir.arguments, ufunc.parameters, strict=True)
    return formula_object(ufunc.operator, "scalar_t", {argument.name: parameter.name for argument, parameter in pairs})
