"""Which generated files an operator shows in: those that differ from what no operators at all would give."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from schemac import ir
from schemac.backends import Backend
from schemac.base.diagnostics import CompileError
from schemac.driver.pipeline import Loaded, backend_of, emit
from schemac.driver.plugins import name_of


def footprint(operator: ir.Operator, backends: Iterable[str | Backend], loaded: Loaded) -> Iterator[tuple[str, str]]:
    """Yields rows of a backend's name and a path, or the reason why that backend writes nothing for the operator."""
    target, library, context = loaded
    relatives = loaded._replace(library=_only(_relatives(operator, library), library))
    for given in backends:
        backend = backend_of(given, target)
        if backend is None:
            yield name_of(given), "skipped: it does not serve this kind of file"
        elif reason := getattr(backend, "skips", lambda *_: None)(operator, library, context):
            yield backend.name, f"skipped: {reason}"
        else:
            first, *others = _paths(backend, relatives) or ["nothing"]
            yield backend.name, first
            yield from (("", path) for path in others)


def _paths(backend: Backend, loaded: Loaded) -> list[str]:
    """Returns the files that differ from those of an empty library, or the backend's first error."""
    scratch = loaded._replace(context=evolve(loaded.context, diagnostics=[]))
    diagnostics, paths = scratch.context.diagnostics, []
    try:
        without = set(emit(backend, scratch._replace(library=_only([], loaded.library))))
        paths = sorted({file.path for file in emit(backend, scratch) if file not in without and not file.is_shared})
    except CompileError as error:
        diagnostics += error.diagnostics
    errors = [f"fails: {diagnostic.message}" for diagnostic in diagnostics if diagnostic.severity == "error"]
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
        registrations=tuple([row for row in library.registrations if row.operator.qualified_name in kept]),
        python_functions=tuple([each for each in functions if each.overloads]),
    )
