"""Checks each operator against the rules that the profile turns on. It changes nothing."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.passes.validation import arguments, entries, kernels, relations, schemas, structured

# A rule of one target takes that target's own class of context.
OperatorRule = Callable[[ir.Operator, Any], None]
LibraryRule = Callable[[ir.Library, Sequence[ir.Operator], Any], None]  # it also gets the operators as written


class Validate:
    """Runs the rules that all targets share, and those that one target adds.

    A rule reports what it finds to the context, which drops the findings whose codes the profile turns off.
    """

    name = "validation"

    def __init__(self, operator_rules: Sequence[OperatorRule] = (), library_rules: Sequence[LibraryRule] = ()) -> None:
        self._operator_rules = (*schemas.RULES, *entries.RULES, *kernels.RULES, *structured.RULES, *operator_rules)
        self._library_rules = library_rules

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        operators = [_as_written(operator) for operator in library.operators if not operator.is_generated]
        arguments.check_arguments(operators, context)
        for operator in operators:
            for rule in self._operator_rules:
                rule(operator, context)
        relations.check_relations(library, context)
        for library_rule in self._library_rules:
            library_rule(library, operators, context)
        return library


def _as_written(operator: ir.Operator) -> ir.Operator:
    """Returns an operator without the kernels that overlays added. Those come last, and have their own rules."""
    if not (operator.kernels and operator.kernels[-1].is_added):
        return operator
    return evolve(operator, kernels=tuple([kernel for kernel in operator.kernels if not kernel.is_added]))
