"""Reads the text of an operator's formula into steps, and reports its mistakes at their places in the YAML."""

from typing import Literal

from schemac import ir
from schemac.base.diagnostics import Diagnostic
from schemac.context import Context
from schemac.formulas.graph import Graph
from schemac.formulas.reading import Mistake, Reader
from schemac.grammar import ParseError
from schemac.grammar.formula import parse_formula

MAX_STEPS = 1000


def read_formula(operator: ir.Operator, library: ir.Library, context: Context) -> ir.Formula | None:
    """Parses and checks an operator's formula. Returns its steps, or None after reporting its mistakes."""
    try:
        text = parse_formula(operator.formula_source or "")
    except ParseError as error:
        _report([Mistake(error.code, error.message, error.offset, error.hint)], operator, context)
        return None
    graph, inputs = Graph(), operator.schema.inputs
    steps = {argument.name: graph.argument(argument.name, is_uniform=argument.leaf != "Tensor") for argument in inputs}
    reader = Reader(graph, steps)
    results, count = reader.read(text), len(operator.schema.returns + operator.schema.written)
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
    """Reports those mistakes that the profile enforces, each at its place in the formula's text."""
    for code, message, offset, hint in mistakes:
        if context.profile.enforces(code, operator):
            place = operator.origin.locate(operator.formula_key or "func", offset=offset)
            context.diagnostics.append(Diagnostic(code, message, place, hint, severity=severity))
