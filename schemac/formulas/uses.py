"""Finds the condition under which a call uses each step of a formula."""

from collections.abc import Iterable

from schemac.formulas.graph import Graph
from schemac.formulas.structure import read_operands


def conditions_of_use(graph: Graph, results: Iterable[tuple[int, int | None]]) -> dict[int, int | None]:
    """Returns the step of a uniform condition for each step that may be used, or None if all calls use it.

    `results` has the step of each result, and the condition under which it takes part in a call.
    """
    used_if: dict[int, int | None] = {}

    def use(index: int, condition: int | None) -> None:
        known = used_if.get(index, condition)
        if known is None or condition is None:
            used_if[index] = None
        else:
            used_if[index] = known if known == condition else graph.apply("or", known, condition)

    for result, condition in results:
        use(result, condition)
    for index, step in reversed(list(enumerate(graph.steps))):
        if step.is_uniform or index not in used_if:
            continue
        if step.function == "choose":
            choice, if_true, if_false = step.operands
            use(if_true, both(graph, used_if[index], choice))
            use(if_false, both(graph, used_if[index], graph.apply("not", choice)))
        else:
            for operand in read_operands(step):
                use(operand, used_if[index])
    return used_if


def both(graph: Graph, one: int | None, two: int) -> int:
    """Returns the step of the condition that two conditions hold. None stands for one that always does."""
    return two if one is None else graph.apply("and", one, two)
