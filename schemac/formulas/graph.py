"""The steps of a formula while it is built. Equal steps are one step."""

import operator
from collections.abc import Callable, Sequence

from attrs import evolve

from schemac import ir
from schemac.formulas.functions import BY_NUMBERS, FUNCTIONS
from schemac.formulas.integers import is_integer

# Python rounds these as C++ does.
_FOLDED: dict[str, Callable[..., float]] = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")}


def read_number(text: str) -> float:
    """The value of a literal. Digits alone give an `int`, if they are few enough for int64."""
    return int(text) if text.lstrip("-").isdigit() and len(text) <= 20 else float(text)


def _folded(function: str, values: Sequence[float]) -> float:
    """Integers are folded exactly. A zero is left to floats, which know its sign."""
    exact = _FOLDED[function](*map(int, values)) if all(map(is_integer, values)) else 0
    return exact if exact and is_integer(exact) else _FOLDED[function](*map(float, values))


class Graph:
    def __init__(self, steps: Sequence[ir.Step] = ()) -> None:
        self.steps = list(steps)
        self._indexes = {step: index for index, step in enumerate(steps)}

    def argument(self, name: str, is_uniform: bool = False) -> int:
        return self._shared(ir.Step("argument", text=name, is_uniform=is_uniform))

    def number(self, value: float) -> int:
        """An integer that double would round keeps its digits."""
        keeps_digits = is_integer(value) and float(value) != value
        return self._shared(ir.Step("number", text=repr(value if keeps_digits else float(value)), is_uniform=True))

    def apply(self, function: str, *operands: int) -> int:
        """It rewrites nothing in a way that could change a result, be that a NaN or the sign of a zero."""
        uniform = [self.steps[each].is_uniform for each in operands]
        values = [read_number(step.text) for each in operands if (step := self.steps[each]).function == "number"]
        if function in _FOLDED and len(values) == len(operands):
            return self.number(_folded(function, values))
        if function == "mul" and values == [1]:
            return next(each for each in operands if self.steps[each].function != "number")
        if function in ("add", "mul"):
            operands = tuple(sorted(operands))
        elif function in BY_NUMBERS and all(uniform[1:]) and not uniform[0]:
            function = BY_NUMBERS[function]
        return self._shared(ir.Step(function, operands, "", FUNCTIONS[function].is_condition, all(uniform)))

    def formula(self, results: Sequence[int]) -> ir.Formula:
        """Only the steps that the results need."""
        needed = set(results)
        for index in reversed(range(len(self.steps))):
            needed.update(self.steps[index].operands if index in needed else ())
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        steps = [self.steps[old] for old in renumbered]
        steps = [evolve(each, operands=tuple([renumbered[old] for old in each.operands])) for each in steps]
        return ir.Formula(tuple(steps), tuple([renumbered[each] for each in results]))

    def _shared(self, step: ir.Step) -> int:
        index = self._indexes.setdefault(step, len(self.steps))
        if index == len(self.steps):
            self.steps.append(step)
        return index
