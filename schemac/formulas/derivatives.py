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
    sums: dict[int, int] = {}

    def add(index: int, term: int) -> None:
        sums[index] = graph.apply("add", sums[index], term) if index in sums else term

    for result, grad in zip(formula.results, grads, strict=True):
        add(result, grad)
    for index, step in reversed(list(enumerate(formula.steps))):
        if index in sums and step.operands:
            names = dict(zip("xyz", step.operands, strict=False)) | {"g": sums[index], "result": index}
            for operand, rule in zip(step.operands, FUNCTIONS[step.function].derivatives, strict=True):
                if rule and not formula.steps[operand].is_uniform:
                    add(operand, *Reader(graph, names, is_derivative=True).read(_parsed_rule(rule)))
    reached = [(formula.steps[index], total) for index, total in sums.items()]
    return {step.text: total for step, total in reached if step.function == "argument" and not step.is_uniform}
