"""Checks each operator against the rules that the profile turns on. It changes nothing."""

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.passes.validation import aot, arguments, entries, kernels, names, relations, schemas, structured

_OPERATOR_RULES = (*schemas.RULES, *entries.RULES, *kernels.RULES, *structured.RULES)


class Validate:
    name = "validation"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        operators = [_as_written(each) for each in library.operators if not each.is_generated]
        arguments.check_arguments(operators, context)
        for operator in operators:
            for rule in _OPERATOR_RULES:
                rule(operator, context)
        relations.check_relations(library, context)
        names.check_names(library, operators, context)
        aot.check_hooks(operators, context)
        return library


def _as_written(operator: ir.Operator) -> ir.Operator:
    """Overlays add their kernels last, and have rules of their own."""
    if not (operator.kernels and operator.kernels[-1].is_added):
        return operator
    return evolve(operator, kernels=tuple([each for each in operator.kernels if not each.is_added]))
