"""Schedules a formula together with its gradients, and lists the numbers that each kernel is given."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from schemac import ir
from schemac.formulas.functions import COMPARISONS
from schemac.formulas.schedule import Loop, Schedule, find_domains, schedule
from schemac.formulas.schedule.data import CASTS
from schemac.formulas.schedule.stages import outputs, sources

# Common numbers that every floating dtype holds exactly, so a comparison with one does not depend on the dtype.
_IN_EVERY_DTYPE = frozenset([-math.inf, *[quarters / 4 for quarters in range(-256, 257)], math.inf])


class Constant(NamedTuple):
    """Something that the runtime works out for each call, and passes to a kernel.

    It is the `value` of a uniform step; or that value as it would be `stored` in the dtype of the step `beside`, with
    which it is compared; or the `rounding` that a cast does.
    """

    kind: Literal["value", "stored", "rounding"]
    step: int
    beside: int = -1


class Program(NamedTuple):
    """The work of one operator's kernel: a formula's results, or its gradients."""

    operator: ir.Operator
    schedule: Schedule
    domains: Sequence[int]  # of each step
    constants: Sequence[Constant]


def programs_of(operator: ir.Operator, library: ir.Library) -> list[Program]:
    """Returns the program of an operator's formula, and then that of its gradients, if it has any."""
    formula = operator.formula
    assert formula is not None
    if not formula.backwards:
        return [_program(operator, find_domains(formula))]
    backward = library.find(formula.backwards[0].operator.text)
    assert backward is not None
    assert backward.formula is not None
    # A gradient has the width of its value. The steps of the formula are the first of those of its gradients.
    arguments = {step.text: index for index, step in enumerate(backward.formula.steps) if step.function == "argument"}
    grads = [argument.name for argument in backward.schema.inputs[: len(formula.results)]]
    pairs = [*zip(grads, formula.results, strict=True)]
    pairs += zip(formula.backwards[0].targets, backward.formula.results, strict=True)
    domains = find_domains(backward.formula, [(arguments[name], index) for name, index in pairs if name in arguments])
    return [_program(operator, domains), _program(backward, domains)]


def _program(operator: ir.Operator, domains: Sequence[int]) -> Program:
    assert operator.formula is not None
    planned, constants = _scheduled(operator.formula, tuple(domains))
    return Program(operator, planned, domains, constants)


@lru_cache(maxsize=1024)
def _scheduled(formula: ir.Formula, domains: tuple[int, ...]) -> tuple[Schedule, tuple[Constant, ...]]:
    """Returns a formula's schedule and constants. It is cached, since three backends each ask for them."""
    planned = schedule(formula, domains)
    constants = [constant for loop in planned.loops for constant in constants_of(formula.steps, loop)]
    return planned, tuple(dict.fromkeys(constants))


def constants_of(steps: Sequence[ir.Step], loop: Loop) -> Iterator[Constant]:
    """Yields the constants that one loop reads, some of them more than once."""
    read = [source for index in loop.steps for source in sources(steps, index)]
    read += [source for roots in outputs(steps, loop) for source in roots]
    yield from (Constant("value", index) for index in read if steps[index].is_uniform and not is_literal(steps[index]))
    yield from filter(None, [own_constant(steps, index) for index in loop.steps])


def own_constant(steps: Sequence[ir.Step], index: int) -> Constant | None:
    """Returns the constant that a step needs beside its operands, if it is a cast or may compare a rounded number."""
    step = steps[index]
    if step.function in CASTS:
        return Constant("rounding", index)
    if may_tie(steps, index):
        for number, other in (step.operands, step.operands[::-1]):
            if steps[number].is_uniform:
                return Constant("stored", number, other)
    return None


def may_tie(steps: Sequence[ir.Step], index: int) -> bool:
    """Whether a step is a comparison in which eager PyTorch may round an operand."""
    literals = [float(steps[operand].text) for operand in steps[index].operands if is_literal(steps[operand])]
    return steps[index].function in COMPARISONS and _IN_EVERY_DTYPE.isdisjoint(literals)


def is_literal(step: ir.Step) -> bool:
    return step.function == "number"
