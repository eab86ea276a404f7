"""Reads each `elementwise` formula, and adds the operators that compute its gradients."""

from typing import Literal

from attrs import evolve

from schemac import ir
from schemac.base.diagnostics import Diagnostic
from schemac.context import Context
from schemac.formulas.graph import Graph
from schemac.formulas.reading import Mistake, Reader
from schemac.grammar import ParseError
from schemac.grammar.formula import parse_formula
from schemac.passes.formulas.backwards import with_backwards

MAX_STEPS = 1000


class DifferentiateFormulas:
    """Sets `Operator.formula` from `elementwise`, and appends the backward operators to the library.

    Backward operators that the library already has, as one read from JSON does, are dropped and made again.
    """

    name = "formulas"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        if not any(operator.elementwise is not None or operator.formula for operator in library.operators):
            return library
        written = [operator for operator in library.operators if not operator.is_backward]
        by_name = {operator.name.identifier: operator for operator in written}
        operators, backwards = [], []
        for operator in written:
            formula = None if operator.elementwise is None else _read(operator, operator.elementwise, context)
            operator, *added = with_backwards(operator, formula) if formula else [operator]
            operators.append(operator)
            backwards += [backward for backward in added if _claim_name(backward, by_name, context)]
        return evolve(library, operators=(*operators, *backwards))


def _read(operator: ir.Operator, source: str, context: Context) -> ir.Formula | None:
    """Parses and checks an operator's formula. Returns its steps, or None after reporting its mistakes."""
    try:
        text = parse_formula(source)
    except ParseError as error:
        _report([Mistake(error.code, error.message, error.offset, error.hint)], operator, context)
        return None
    graph, inputs = Graph(), operator.schema.inputs
    steps = {argument.name: graph.argument(argument.name, is_uniform=argument.leaf != "Tensor") for argument in inputs}
    reader = Reader(graph, steps)
    results, count = reader.read(text), len(operator.schema.returns)
    if len(results) != count:
        message = f"the schema has {count} result{'' if count == 1 else 's'}, and this formula has {len(results)}"
        reader.mistakes.append(Mistake("formula-type", message, text.results[-1].offset))
    if len(graph.steps) > MAX_STEPS:
        reader.mistakes.append(Mistake("limit", f"this formula has more than {MAX_STEPS:,} steps", 0))
    # An unused named value is an error. It often means that an expression was meant to continue on the next line.
    bindings = [(name.word, name.offset) for name, _ in text.bindings]
    if mistakes := reader.mistakes or _unused(bindings, reader.used):
        _report(mistakes, operator, context)
        return None
    _report(_unused([(argument.name, 0) for argument in inputs], reader.used), operator, context, "warning")
    return graph.formula(results)


def _unused(names: list[tuple[str, int]], used: set[str]) -> list[Mistake]:
    """Returns a mistake for each name that is not in `used`. Each name comes with its offset in the formula."""
    return [
        Mistake("formula-unused", f"the formula does not use `{name}`", offset)
        for name, offset in names
        if name not in used
    ]


def _report(
    mistakes: list[Mistake], operator: ir.Operator, context: Context, severity: Literal["error", "warning"] = "error"
) -> None:
    """Reports those mistakes that the profile enforces, each at its place in the text of `elementwise`."""
    for code, message, offset, hint in mistakes:
        if context.profile.enforces(code, operator):
            place = operator.origin.locate("elementwise", offset=offset)
            context.diagnostics.append(Diagnostic(code, message, place, hint, severity=severity))


def _claim_name(backward: ir.Operator, by_name: dict[str, ir.Operator], context: Context) -> bool:
    """Enters a backward operator in `by_name` and returns True, or reports that its name is taken and returns False."""
    first = by_name.setdefault(backward.name.identifier, backward)
    if first is not backward:
        message = f"the gradient of this formula needs the name `{backward.name}`"
        context.report(backward, "duplicate-operator", message, "elementwise", related=first)
    return first is backward
