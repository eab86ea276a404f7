"""Gathers operators into Python functions, and folds each out variant into the `out=` of its functional variant."""

from collections.abc import Iterator

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.passes.deprecations import resolve_deprecations

Candidate = tuple[ir.Operator, ir.Deprecation | None]  # an operator, and the deprecated signature that calls it


class GroupOverloads:
    """Sets `Library.python_functions`: one for each name in each module, and one for each method of Tensor."""

    name = "overloads"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        bound = [operator for operator in library.operators if not context.profile.skips_python(operator)]
        candidates: list[Candidate] = [(operator, None) for operator in bound]
        candidates += resolve_deprecations(library.deprecations, bound, context)
        by_function: dict[tuple[str, str, bool], list[Candidate]] = {}
        for candidate in candidates:
            operator = candidate[0]
            for variant in operator.variants:
                key = (operator.name.name, operator.python_module or "", variant == "method")
                by_function.setdefault(key, []).append(candidate)
        functions = [
            ir.PythonFunction(*key, tuple(_fold(by_function[key], key[2], library, context)))
            for key in sorted(by_function)
        ]
        return evolve(library, python_functions=tuple(functions))


def _fold(candidates: list[Candidate], is_method: bool, library: ir.Library, context: Context) -> Iterator[ir.Overload]:
    """Yields one function's overloads. An out variant joins the overload that has the same other arguments."""
    plain: dict[str, Candidate] = {}
    with_out: dict[str, Candidate] = {}
    for candidate in candidates:
        operator, deprecation = candidate
        shape = deprecation.call_shape if deprecation else operator.call_shape
        first = (with_out if operator.schema.outs else plain).setdefault(shape, candidate)
        if first is not candidate:
            _report_twins(operator, first[0], context)
    for shape, (operator, deprecation) in plain.items():
        overload = ir.Overload(operator, is_method, deprecation, *with_out.pop(shape, ()))
        if overload.out and len(overload.outs) > 1 and "out" in [argument.name for argument in overload.inputs]:
            context.report(operator, "duplicate-argument", "Python calls the out arguments `out` too", word="out")
        yield overload
    for operator, deprecation in with_out.values():
        # Earlier passes report an out variant that is a method, or that has no functional variant at all.
        if library.group_of(operator) and not is_method:
            message = f"Python has no overload of `{operator.name.name}` for `{operator.name}` to be the `out=` of"
            context.report(operator, "missing-functional", message)
        yield ir.Overload(operator, is_method, deprecation)


def _report_twins(operator: ir.Operator, first: ir.Operator, context: Context) -> None:
    """Reports two operators that take the same arguments in Python, unless an earlier pass has reported them."""
    # Earlier passes report equal names, and variants that are alike or wrongly named.
    are_variants = operator.result_shape == first.result_shape
    is_alike = operator.schema.kind == first.schema.kind or context.profile.enforces("functional-name", operator)
    if operator.name != first.name and not (are_variants and is_alike):
        message = f"Python cannot tell `{operator.name}` from `{first.name}`: they take the same arguments"
        context.report(operator, "duplicate-signature", message, related=first)
