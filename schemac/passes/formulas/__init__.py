"""Reads each formula, and adds the internal operators that serve it."""

from collections.abc import Iterator

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.formulas.dynamic import dynamic_name
from schemac.passes.formulas.backwards import with_backward
from schemac.passes.formulas.internal import functional_form
from schemac.passes.formulas.reading import read_formula


class DifferentiateFormulas:
    """Sets `Operator.formula` from the formula's text, and appends the internal operators to the library.

    Internal operators that the library already has, as one read from JSON does, are dropped and made again.
    """

    name = "formulas"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        if not any(operator.formula_key or operator.formula for operator in library.operators):
            return library
        written = [operator for operator in library.operators if not operator.is_internal]
        by_name = {operator.name.identifier: operator for operator in written}
        operators, internal = [], []
        for operator in written:
            formula = read_formula(operator, library, context) if operator.formula_key else None
            operator, *added = (
                _with_internal_operators(_expanded(operator, context), formula) if formula else [operator]
            )
            operators.append(operator)
            internal += [helper for helper in added if _claim_name(helper, operator, by_name, context)]
        _check_dynamic_names([*operators, *internal], context)
        return evolve(library, operators=(*operators, *internal))


def _expanded(operator: ir.Operator, context: Context) -> ir.Operator:
    """Returns the operator with each class among its `dtypes`, such as `Floating`, replaced by its members."""
    dtypes = [dtype for word in operator.dtypes for dtype in context.profile.dtype_classes.get(word, (word,))]
    return evolve(operator, dtypes=tuple(dict.fromkeys(dtypes)))


def _with_internal_operators(operator: ir.Operator, formula: ir.Formula) -> Iterator[ir.Operator]:
    """Yields the operator with its formula attached, and then those that serve it."""
    if operator.schema.written or operator.schema.takes_tensor_lists:
        functional = functional_form(operator, formula)
        yield evolve(operator, formula=evolve(formula, functional=functional.name))
        operator = functional
    yield from with_backward(operator, formula)


def _check_dynamic_names(operators: list[ir.Operator], context: Context) -> None:
    """Reports an operator that has the name of the dynamic form of a formula, or of one of its variants."""
    stems = {operator.name.stem for operator in operators if operator.formula}
    reserved = {dynamic_name(operator.name): operator for operator in operators if operator.name.stem in stems}
    for operator in operators:
        if owner := reserved.get(operator.name):
            message = f"the formula of `{owner.name}` needs the name `{operator.name}`"
            context.report(operator, "duplicate-operator", message, related=owner)


def _claim_name(helper: ir.Operator, owner: ir.Operator, by_name: dict[str, ir.Operator], context: Context) -> bool:
    """Enters an internal operator in `by_name` and returns True, or reports that its name is taken."""
    first = by_name.setdefault(helper.name.identifier, helper)
    if first is not helper:
        message = f"the gradient of this formula needs the name `{helper.name}`"
        context.report(helper, "duplicate-operator", message, owner.formula_key or "func", related=first)
    return first is helper
