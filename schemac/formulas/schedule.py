"""Orders the steps of a formula so that a processor can overlap the slow ones, such as `exp` and `tanh`."""

from collections.abc import Sequence

from schemac import ir
from schemac.formulas.functions import FUNCTIONS

_MOST_STAGES = 8  # each stage nests a C++ lambda


def is_costly(formula: ir.Formula) -> bool:
    """Whether a formula calls a slow function for each element, so that threads pay off on smaller tensors."""
    return any(step.operands and not step.is_uniform and FUNCTIONS[step.function].is_costly for step in formula.steps)


def stages(steps: Sequence[ir.Step], indexes: Sequence[int]) -> list[list[int]]:
    """Splits the steps at `indexes` into stages in which no costly step waits for another.

    The CPU loop runs one stage on several vectors before it starts the next, as schemac/loop.h explains.
    """
    result: list[list[int]] = [[]]
    slow: set[int] = set()  # the steps of this stage that are costly, or that wait for a costly one
    for index in indexes:
        costs = FUNCTIONS[steps[index].function].is_costly
        waits = not slow.isdisjoint(steps[index].operands)
        if costs and waits and len(result) < _MOST_STAGES:
            result.append([])
            slow.clear()
        if costs or waits:
            slow.add(index)
        result[-1].append(index)
    return result
