"""Which generated files an operator shows in: those that differ from what no operators at all would give."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from schemac import ir
from schemac.backends import Backend
from schemac.context import Context
from schemac.diagnostics import CompileError
from schemac.pipeline import emit, serves


def footprint(
    operator: ir.Operator, library: ir.Library, backends: Iterable[Backend], context: Context
) -> Iterator[tuple[str, str]]:
    """(backend, a path or the reason for none)"""
    relatives = _only(_relatives(operator, library), library)
    for backend in backends:
        if reason := _why_skipped(backend, operator, library, context):
            yield backend.name, f"skipped: {reason}"
        else:
            texts = _paths(backend, relatives, context) or ["nothing"]
            yield from zip([backend.name, *[""] * len(texts)], texts, strict=False)


def _why_skipped(backend: Backend, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
    if not serves(backend, context):
        return "it does not serve this kind of file"
    return getattr(backend, "skips", lambda *_: None)(operator, library, context)


def _paths(backend: Backend, library: ir.Library, context: Context) -> list[str]:
    scratch = evolve(context, diagnostics=[])
    try:
        without = set(emit(backend, _only([], library), scratch))
        paths = sorted(
            {file.path for file in emit(backend, library, scratch) if file not in without and not file.is_shared}
        )
    except CompileError as error:
        scratch.diagnostics += error.diagnostics
    errors = [f"fails: {each.message}" for each in scratch.diagnostics if each.severity == "error"]
    return errors[:1] or paths


def _relatives(operator: ir.Operator, library: ir.Library) -> list[ir.Operator]:
    """A formula needs its gradients. A view needs its copying variant, and that its out variant."""
    group = library.group_of(operator)
    found = list(group.operators if group else [operator])
    backwards = [each for member in found if member.formula for each in member.formula.backwards]
    found += filter(None, [library.find(each.operator.text) for each in backwards])
    for views in library.view_groups:
        members = list(filter(None, (views.view, views.copy, views.inplace)))
        found += members if any(each in found for each in members) else []
    return [*found, *[member for each in found if (group := library.group_of(each)) for member in group.operators]]


def _only(operators: list[ir.Operator], library: ir.Library) -> ir.Library:
    kept = {each.qualified_name for each in operators}
    functions = [
        evolve(
            each, overloads=tuple([overload for overload in each.overloads if overload.operator.qualified_name in kept])
        )
        for each in library.python_functions
    ]
    return evolve(
        library,
        operators=tuple([each for each in library.operators if each.qualified_name in kept]),
        groups=tuple([each for each in library.groups if each.functional.qualified_name in kept]),
        view_groups=tuple([each for each in library.view_groups if each.view.qualified_name in kept]),
        ufuncs=tuple([each for each in library.ufuncs if each.group.functional.qualified_name in kept]),
        python_functions=tuple([each for each in functions if each.overloads]),
    )
