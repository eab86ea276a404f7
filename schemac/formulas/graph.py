"""The graph of a formula's steps while it is being built."""

import operator
from collections.abc import Callable, Sequence

from attrs import evolve

from schemac import ir
from schemac.formulas.functions import BY_NUMBERS, FUNCTIONS
from schemac.formulas.integers import is_integer
from schemac.formulas.structure import JOINS, REDUCTIONS, STRUCTURES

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
    added again, so a common subexpression is computed once. Unless `is_elementwise`, each step has the dtype that eager
    PyTorch gives it, so the graph must tell 2 from 2.0, and `mask * 1` from `mask`.
    """

    def __init__(self, steps: Sequence[ir.Step] = (), is_elementwise: bool = True) -> None:
        self.steps, self.is_elementwise = list(steps), is_elementwise
        self._indexes = {step: index for index, step in enumerate(steps)}

    def argument(self, name: str, is_uniform: bool = False, is_per_row: bool = False) -> int:
        """Adds a step that reads an argument. A uniform argument is a number, which is the same for all elements."""
        return self._shared(ir.Step("argument", text=name, is_uniform=is_uniform, is_per_row=is_per_row))

    def number(self, value: float) -> int:
        """Adds a constant. An elementwise formula stores a float, unless a double would round the integer."""
        keeps_digits = float(value) != value if self.is_elementwise else isinstance(value, int)
        text = repr(int(value) if is_integer(value) and keeps_digits else float(value))
        return self._shared(ir.Step("number", text=text, is_uniform=True))

    def apply(self, function: str, *operands: int, text: str = "") -> int:
        """Adds a step that applies `function` to the steps at `operands`, and simplifies it where that is exact.

        It folds constants, drops a factor of 1, and sorts the operands of `add` and `mul` so that equal steps are
        found. None of this can change a result, not even a NaN or the sign of a zero.
        """
        if function in STRUCTURES:
            return self._structure(function, operands, text)
        uniform = [self.steps[operand].is_uniform for operand in operands]
        values = [read_number(step.text) for operand in operands if (step := self.steps[operand]).function == "number"]
        if function in _FOLDED and len(values) == len(operands):
            return self.number(_folded(function, values) if self.is_elementwise else _FOLDED[function](*values))
        if function == "mul" and values == [1] and self.is_elementwise:
            return next(operand for operand in operands if self.steps[operand].function != "number")
        if function in ("add", "mul"):
            operands = tuple(sorted(operands))
        elif function in BY_NUMBERS and all(uniform[1:]) and not uniform[0]:
            function = BY_NUMBERS[function]
        return self._shared(ir.Step(function, operands, "", FUNCTIONS[function].is_condition, *self._extent(operands)))

    def has_columns(self, index: int) -> bool:
        """Whether a step has a value for each element, and not only one for each row or for the call."""
        return not (self.steps[index].is_uniform or self.steps[index].is_per_row)

    def formula(self, results: Sequence[int], kept: int = 0) -> ir.Formula:
        """Returns the formula of the steps at `results`. Of the other steps, it has only the first `kept`."""
        needed = {*results, *range(kept)}
        for index in reversed(range(len(self.steps))):
            needed.update(self.steps[index].operands if index in needed else ())
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        steps = [self.steps[old] for old in renumbered]
        steps = [evolve(step, operands=tuple([renumbered[old] for old in step.operands])) for step in steps]
        return ir.Formula(tuple(steps), tuple([renumbered[result] for result in results]), (), self.is_elementwise)

    def _extent(self, operands: Sequence[int]) -> tuple[bool, bool]:
        """Returns whether a function of these operands is uniform, and whether it has one value for each row."""
        is_uniform = all(self.steps[operand].is_uniform for operand in operands)
        return is_uniform, not is_uniform and not any(map(self.has_columns, operands))

    def _structure(self, function: str, operands: Sequence[int], text: str) -> int:
        """Adds a step of the table of structures, with operands of the extents that kernels need."""
        first = self.steps[operands[0]] if operands else None
        if function == "slice" and (inner := self._slice_inside(*operands, text=text)) is not None:
            return inner
        if function in REDUCTIONS or function == "slice":
            operands = (self._as_columns(operands[0]), *operands[1:])
        if function in JOINS:
            operands = tuple(map(self._as_columns, operands))
        elif function in ("squeeze", "gather") and self.has_columns(operands[-1]):
            operands = (*operands[:-1], self.apply("only", operands[-1]))
        structure = STRUCTURES[function]
        is_condition = structure.is_condition
        if function in ("require", "squeeze", "unsqueeze", "expand", "fit") and first:
            is_condition = first.is_condition
        elif function == "choose":
            is_condition = self.steps[operands[1]].is_condition
        if structure.extent == "operands":
            extent = self._extent(operands if function == "assign" else operands[: structure.reads])
        else:
            extent = structure.extent == "call", structure.extent == "row"
        return self._shared(ir.Step(function, tuple(operands), text, is_condition, *extent))

    def _as_columns(self, index: int) -> int:
        return index if self.has_columns(index) else self.apply("as_column", index)

    def _slice_inside(self, whole: int, start: int, stop: int, *, text: str) -> int | None:
        """Slices the operand of a cast in place of its result, so that a kernel reads the input itself, or is None."""
        step = self.steps[whole]
        if step.function not in ("cast", "cast_like") or not self.has_columns(whole):
            return None
        sliced = self.apply("slice", step.operands[0], start, stop, text=text)
        return self.apply(step.function, sliced, *step.operands[1:], text=step.text)

    def _shared(self, step: ir.Step) -> int:
        """Returns the index of `step`, and appends the step first if the graph has no equal one."""
        index = self._indexes.setdefault(step, len(self.steps))
        if index == len(self.steps):
            self.steps.append(step)
        return index
