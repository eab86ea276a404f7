"""The graph of a formula's steps while it is being built."""

import operator
from collections.abc import Callable, Sequence

from attrs import evolve

from schemac import ir
from schemac.formulas.functions import BY_NUMBERS, FUNCTIONS
from schemac.formulas.integers import is_integer

# The operations that are computed at compile time when all operands are constants. Python rounds them as C++ does.
_FOLDED: dict[str, Callable[..., float]] = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")}


def read_number(text: str) -> float:
    """Returns the value of a literal: an `int` if it is an integer of at most 20 characters, and else a `float`."""
    return int(text) if text.lstrip("-").isdigit() and len(text) <= 20 else float(text)


def _folded(function: str, values: Sequence[float]) -> float:
    """Computes `function` on constants, exactly if they and the result are integers in the range of int64.

    A result of zero is computed in floating point instead, which keeps the sign of the zero.
    """
    exact = _FOLDED[function](*map(int, values)) if all(map(is_integer, values)) else 0
    return exact if exact and is_integer(exact) else _FOLDED[function](*map(float, values))


class Graph:
    """A growing list of steps, in which a step refers to its operands by their indexes.

    `argument`, `number` and `apply` each add a step and return its index. A step that equals an earlier one is not
    added again, so a common subexpression is computed once.
    """

    def __init__(self, steps: Sequence[ir.Step] = ()) -> None:
        self.steps = list(steps)
        self._indexes = {step: index for index, step in enumerate(steps)}

    def argument(self, name: str, is_uniform: bool = False) -> int:
        """Adds a step that reads an argument. A uniform argument is a number, which is the same for all elements."""
        return self._shared(ir.Step("argument", text=name, is_uniform=is_uniform))

    def number(self, value: float) -> int:
        """Adds a constant. It is stored as a float, unless it is an integer that a double would round."""
        keeps_digits = is_integer(value) and float(value) != value
        return self._shared(ir.Step("number", text=repr(value if keeps_digits else float(value)), is_uniform=True))

    def apply(self, function: str, *operands: int) -> int:
        """Adds a step that applies `function` to the steps at `operands`, and simplifies it where that is exact.

        It folds constants, drops a factor of 1, and sorts the operands of `add` and `mul` so that equal steps are
        found. None of this can change a result, not even a NaN or the sign of a zero.
        """
        uniform = [self.steps[operand].is_uniform for operand in operands]
        values = [read_number(step.text) for operand in operands if (step := self.steps[operand]).function == "number"]
        if function in _FOLDED and len(values) == len(operands):
            return self.number(_folded(function, values))
        if function == "mul" and values == [1]:
            return next(operand for operand in operands if self.steps[operand].function != "number")
        if function in ("add", "mul"):
            operands = tuple(sorted(operands))
        elif function in BY_NUMBERS and all(uniform[1:]) and not uniform[0]:
            function = BY_NUMBERS[function]
        return self._shared(ir.Step(function, operands, "", FUNCTIONS[function].is_condition, all(uniform)))

    def formula(self, results: Sequence[int]) -> ir.Formula:
        """Returns the formula that computes the steps at `results`, without the steps that they do not need."""
        needed = set(results)
        for index in reversed(range(len(self.steps))):
            needed.update(self.steps[index].operands if index in needed else ())
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        steps = [self.steps[old] for old in renumbered]
        steps = [evolve(step, operands=tuple([renumbered[old] for old in step.operands])) for step in steps]
        return ir.Formula(tuple(steps), tuple([renumbered[result] for result in results]))

    def _shared(self, step: ir.Step) -> int:
        """Returns the index of `step`, and appends the step first if the graph has no equal one."""
        index = self._indexes.setdefault(step, len(self.steps))
        if index == len(self.steps):
            self.steps.append(step)
        return index
