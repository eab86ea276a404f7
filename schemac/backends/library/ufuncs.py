"""Helpers that the `cpu` and `cuda` backends of a library share."""

from collections.abc import Iterator

from schemac import ir
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import quoted_includes
from schemac.emit.ufuncs import LoweredUfunc


def lowered_ufuncs(library: ir.Library, context: Context) -> Iterator[LoweredUfunc]:
    """Yields each ufunc of the library with its C++ parameters.

    They use the dispatch stubs of schemac/stub.h, since ATen's depend on how libtorch itself was built.
    """
    for ufunc in library.ufuncs:
        operator = ufunc.group.functional
        yield LoweredUfunc(ufunc, context, f"{operator.namespace}::{operator.name.name}", macro_prefix="SCHEMAC_")


def loop_files(kind: str, ufunc: LoweredUfunc, library: ir.Library, context: Context, **values: str) -> Iterator[File]:
    """Yields the source that has a ufunc's loops, and the fixed headers that it includes."""
    yield context.render(kind, name=ufunc.name, headers=quoted_includes(library.headers), **values)
    yield from context.support_files(kind)
