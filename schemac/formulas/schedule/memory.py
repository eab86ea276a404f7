"""Decides which steps of a formula are held in buffers, and lists the tasks that fill those."""

from collections import Counter
from typing import Literal, NamedTuple

from schemac import ir
from schemac.formulas.schedule.data import CASTS, Buffer, View
from schemac.formulas.structure import JOINS, REDUCTIONS, read_operands

CUTS = frozenset({"slice", "part"})  # their values are some columns of their operand
ASSEMBLED = frozenset({*JOINS, "spread", "overlay"})  # their operands are stored side by side
_AS_WIDE = frozenset({"require", "fit"})  # identities that have the columns of their operand


class Task(NamedTuple):
    """A step to compute into a view: for each element, or, for a reduction, from all elements of a row."""

    step: int
    view: int
    is_reduction: bool = False


class Memory:
    """The buffers and views of one schedule. Asking for a step's view adds the `tasks` that fill it."""

    def __init__(self, formula: ir.Formula) -> None:
        self.buffers: list[Buffer] = []
        self.views: list[View] = []
        self.tasks: list[Task] = []
        self._steps = formula.steps
        self._uses = Counter([*formula.results, *[read for step in formula.steps for read in read_operands(step)]])
        self._view_of: dict[int, int] = {}
        for place, result in enumerate(formula.results):
            self._fill(self.new_buffer("result", result, place), self._before_rounding(result))

    def view_of(self, index: int) -> int:
        """Returns the view from which loops read a step."""
        cuts = []
        while (index := self.unwrapped(index)) not in self._view_of and self._steps[index].function in CUTS:
            cuts.append(index)
            index = self._steps[index].operands[0]
        if index not in self._view_of:
            self._hold(index)
        view = self._view_of[index]
        for cut in reversed(cuts):
            step = self._steps[cut]
            geometry = (cut, 0) if step.function == "slice" else (step.operands[1], int(step.text))
            view = self._view_of[cut] = self._part_of(view, cut, *geometry)
        return view

    def new_buffer(self, role: Literal["input", "result", "scratch", "kept"], index: int, place: int = -1) -> int:
        """Adds a buffer for a step, and returns the view of all of it."""
        self.buffers.append(Buffer(role, index, self._steps[index].is_per_row, place))
        self.views.append(View(len(self.buffers) - 1, index))
        return len(self.views) - 1

    def unwrapped(self, index: int) -> int:
        while self._steps[index].function in _AS_WIDE and not self._steps[index].is_uniform:
            index = self._steps[index].operands[0]
        return index

    def _hold(self, index: int) -> None:
        function = self._steps[index].function
        view = self._view_of[index] = self.new_buffer("input" if function == "argument" else "scratch", index)
        if function in REDUCTIONS:
            self.tasks.append(Task(index, view, is_reduction=True))
        elif function != "argument":
            self._fill(view, index, must_assemble=True)

    def _fill(self, view: int, index: int, must_assemble: bool = False) -> None:
        """Adds the tasks that compute a step into a view. The parts of a join go straight to their columns."""
        waiting = [(view, index)]
        while waiting:
            view, index = waiting.pop()
            step = self._steps[inner := self.unwrapped(index)]
            if step.function not in ASSEMBLED or not (must_assemble or self._uses[inner] == 1):
                self.tasks.append(Task(index, view))
            elif step.function == "overlay":
                waiting += [(view, operand) for operand in step.operands]
            elif step.function == "spread":
                values, cut = step.operands
                waiting.append((self._part_of(view, values, cut, 0), values))
            else:
                waiting += [(self._part_of(view, part, inner, side), part) for side, part in enumerate(step.operands)]
            must_assemble = False

    def _part_of(self, parent: int, index: int, cut: int, side: int) -> int:
        step, whole = self._steps[cut], self.views[parent]
        pace = int(step.text) if step.function == "slice" else 2 if step.function == "interleave" else 1
        self.views.append(View(whole.buffer, index, parent, cut, side, whole.pace * pace))
        return len(self.views) - 1

    def _before_rounding(self, result: int) -> int:
        """Returns the step to store for a result. A last cast is left out, as storing rounds to the same dtype."""
        step = self._steps[self.unwrapped(result)]
        if step.function not in CASTS:
            return result
        operand = self._steps[step.operands[0]]
        is_alike = (operand.is_uniform, operand.is_per_row) == (step.is_uniform, step.is_per_row)
        return step.operands[0] if is_alike else result
