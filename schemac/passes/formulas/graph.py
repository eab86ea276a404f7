"""The steps of a formula while it is built. Equal steps are one step."""

import operator
from collections.abc import Callable, Sequence

from attrs import evolve

from schemac import ir
from schemac.lowering.formula_functions import BY_NUMBERS, FUNCTIONS

# Python rounds these as C++ does.
_FOLDED: dict[str, Callable[..., float]] = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")}


class Graph:
    def __init__(self, steps: Sequence[ir.Step] = ()) -> None:
        self.steps = list(steps)
        self._indexes = {step: index for index, step in enumerate(steps)}

    def argument(self, name: str, is_uniform: bool = False) -> int:
        return self._shared(ir.Step("argument", text=name, is_uniform=is_uniform))

    def number(self, value: float) -> int:
        return self._shared(ir.Step("number", text=repr(float(value)), is_uniform=True))

    def apply(self, function: str, *operands: int) -> int:
        """It rewrites nothing in a way that could change a result, be that a NaN or the sign of a zero."""
        uniform = [self.steps[each].is_uniform for each in operands]
        values = [float(step.text) for each in operands if (step := self.steps[each]).function == "number"]
        if function in _FOLDED and len(values) == len(operands):
            return self.number(_FOLDED[function](*values))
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
