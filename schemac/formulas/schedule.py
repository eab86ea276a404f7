"""Orders the steps of a formula so that a processor can overlap the slow ones, such as `exp` and `tanh`."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from schemac import ir
from schemac.formulas.functions import FUNCTIONS

_MOST_STAGES = 8  # each stage is a loop of its own
_WORTH_SKIPPING = ("div", "sqrt", "rsqrt", "pow_by")  # beside the costly functions


def is_costly(formula: ir.Formula) -> bool:
    """Whether a formula calls a slow function for each element, so that threads pay off on smaller tensors."""
    return any(step.operands and not step.is_uniform and FUNCTIONS[step.function].is_costly for step in formula.steps)


def stages(steps: Sequence[ir.Step], indexes: Sequence[int]) -> list[list[int]]:
    """Splits the steps at `indexes` into stages in which no costly step waits for another.

    In a chain such as tanh(log(exp(x))), each instruction waits for the last, and a processor cannot look ahead as far
    as the next vector. So the CPU kernel runs one stage on several vectors before it starts the next.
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


class Guard(NamedTuple):
    """The conditions under which a slow step must run. Each is a bit mask, or None if it always holds."""

    results: int | None  # one of these results is wanted
    inputs: int | None  # one of these tensors has more than one value; otherwise the step runs only once


def guards(formula: ir.Formula, tensors: Sequence[str], may_skip_results: bool) -> dict[int, Guard]:
    """Finds the slow steps that some calls can skip: as they read only 0-d tensors, or feed only unwanted results."""
    steps = formula.steps
    reads: list[int] = []
    for step in steps:
        own = 1 << tensors.index(step.text) if step.function == "argument" and not step.is_uniform else 0
        reads.append(reduce(or_, [reads[operand] for operand in step.operands], own))
    feeds = [0] * len(steps)
    for place, result in enumerate(formula.results):
        feeds[result] |= 1 << place
    for index in reversed(range(len(steps))):
        for operand in steps[index].operands:
            feeds[operand] |= feeds[index]
    all_results, all_inputs = 2 ** len(formula.results) - 1, reduce(or_, reads)
    found = {
        index: Guard(
            feeds[index] if may_skip_results and feeds[index] != all_results else None,
            reads[index] if reads[index] != all_inputs else None,
        )
        for index, step in enumerate(steps)
        if not step.is_uniform and _is_worth_skipping(step, steps)
    }
    return {index: guard for index, guard in found.items() if any(guard)}


def _is_worth_skipping(step: ir.Step, steps: Sequence[ir.Step]) -> bool:
    if step.function == "pow_by" and steps[step.operands[1]].text in ("2.0", "3.0", "4.0"):
        return False  # these are products
    return step.function in _WORTH_SKIPPING or (bool(step.operands) and FUNCTIONS[step.function].is_costly)
