"""Differentiates a formula in reverse mode, by the rules in the table of functions."""

from collections.abc import Sequence
from functools import cache

from schemac import ir
from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.graph import Graph
from schemac.formulas.reading import Reader
from schemac.grammar.formula import parse_formula

_parsed_rule = cache(parse_formula)


def gradients(formula: ir.Formula, graph: Graph, grads: Sequence[int]) -> dict[str, int]:
    """Adds the steps of the gradients to `graph`, given the steps `grads` that hold those of the results.

    Returns the step of each tensor's gradient, by the tensor's name. A tensor that no gradient reaches is left out.
    """
    gradient_of: dict[int, int] = {}  # a step of the formula -> the step that holds its gradient so far

    def accumulate(index: int, term: int) -> None:
        gradient_of[index] = graph.apply("add", gradient_of[index], term) if index in gradient_of else term

    for result, grad in zip(formula.results, grads, strict=True):
        accumulate(result, grad)
    for index, step in reversed(list(enumerate(formula.steps))):
        if index in gradient_of and step.operands:
            names = dict(zip("xyz", step.operands, strict=False)) | {"g": gradient_of[index], "result": index}
            for operand, rule in zip(step.operands, FUNCTIONS[step.function].derivatives, strict=True):
                if rule and not formula.steps[operand].is_uniform:
                    reader = Reader(graph, names, is_derivative=True)
                    accumulate(operand, *reader.read(_parsed_rule(rule)))
    reached = [(formula.steps[index], total) for index, total in gradient_of.items()]
    return {step.text: total for step, total in reached if step.function == "argument" and not step.is_uniform}
