"""Checks each operator against the rules that the profile turns on. It changes nothing."""

from schemac import ir
from schemac.context import Context
from schemac.passes.validation import arguments, entries, kernels, relations, schemas, structured

_OPERATOR_RULES = (*schemas.RULES, *entries.RULES, *kernels.RULES, *structured.RULES)


class Validate:
    name = "validation"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        operators = [operator for operator in library.operators if not operator.is_generated]
        arguments.check_arguments(operators, context)
        for operator in operators:
            for rule in _OPERATOR_RULES:
                rule(operator, context)
        relations.check_relations(library, context)
        return library
