"""What the `cpu` and `cuda` backends of PyTorch's tree share."""

from collections.abc import Iterator

from schemac import ir
from schemac.context.aten import AtenContext
from schemac.emit.ufuncs import LoweredUfunc, why_no_loops


def lowered_ufuncs(library: ir.Library, key: str, context: AtenContext) -> Iterator[LoweredUfunc]:
    """Yields every ufunc, or none if this build leaves the dispatch key out."""
    for ufunc in library.ufuncs if key in context.built_keys else ():
        yield LoweredUfunc(ufunc, context, label=f"{ufunc.group.functional.name.name}_stub")


def why_skipped(operator: ir.Operator, library: ir.Library, key: str, context: AtenContext) -> str | None:
    """Returns why an operator gets no ufunc loops for a dispatch key, or None if it gets them."""
    reason = why_no_loops(library.group_of(operator))
    return reason if reason or key in context.built_keys else f"{key} is not among the keys to build"
