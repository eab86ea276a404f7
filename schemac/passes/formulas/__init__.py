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
    name = "formulas"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        if not any(each.elementwise is not None or each.formula for each in library.operators):
            return library
        written = [each for each in library.operators if not each.is_backward]
        by_name = {each.name.identifier: each for each in written}
        operators, backwards = [], []
        for operator in written:
            formula = None if operator.elementwise is None else _read(operator, operator.elementwise, context)
            operator, *added = with_backwards(operator, formula) if formula else [operator]
            operators.append(operator)
            backwards += [each for each in added if _is_free(each, by_name, context)]
        return evolve(library, operators=(*operators, *backwards))


def _read(operator: ir.Operator, source: str, context: Context) -> ir.Formula | None:
    try:
        text = parse_formula(source)
    except ParseError as error:
        _report([Mistake(error.code, error.message, error.offset, error.hint)], operator, context)
        return None
    graph = Graph()
    reader = Reader(
        graph, {each.name: graph.argument(each.name, each.leaf != "Tensor") for each in operator.schema.inputs}
    )
    results, count = reader.read(text), len(operator.schema.returns)
    if len(results) != count:
        message = f"the schema has {count} result{'s' * (count != 1)}, and this formula has {len(results)}"
        reader.mistakes.append(Mistake("formula-type", message, text.results[-1].offset))
    if len(graph.steps) > MAX_STEPS:
        reader.mistakes.append(Mistake("limit", f"this formula has more than {MAX_STEPS:,} steps", 0))
    if mistakes := reader.mistakes or _unused([(name.word, name.offset) for name, _ in text.bindings], reader.used):
        _report(mistakes, operator, context)
        return None
    _report(_unused([(each.name, 0) for each in operator.schema.inputs], reader.used), operator, context, "warning")
    return graph.formula(results)


def _unused(names: list[tuple[str, int]], used: set[str]) -> list[Mistake]:
    """A named value is left unused by a line that was meant to go on in the next."""
    return [
        Mistake("formula-unused", f"the formula does not use `{name}`", at) for name, at in names if name not in used
    ]


def _report(
    mistakes: list[Mistake], operator: ir.Operator, context: Context, severity: Literal["error", "warning"] = "error"
) -> None:
    for code, message, offset, hint in mistakes:
        if context.profile.enforces(code, operator):
            place = operator.origin.locate("elementwise", offset=offset)
            context.diagnostics.append(Diagnostic(code, message, place, hint, severity=severity))


def _is_free(backward: ir.Operator, by_name: dict[str, ir.Operator], context: Context) -> bool:
    first = by_name.setdefault(backward.name.identifier, backward)
    if first is not backward:
        message = f"the gradient of this formula needs the name `{backward.name}`"
        context.report(backward, "duplicate-operator", message, "elementwise", related=first)
    return first is backward
