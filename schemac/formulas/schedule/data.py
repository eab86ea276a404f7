"""The values that describe a schedule."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from schemac import ir

# Steps that only check something, or change a shape or a gradient. A kernel uses their first operand.
IDENTITIES = frozenset({"require", "squeeze", "unsqueeze", "as_column", "expand", "fit", "detach"})
CASTS = frozenset({"cast", "cast_like", "assign"})


class Buffer(NamedTuple):
    """Memory that holds the values of one step for the rows at hand.

    A `kept` buffer only saves a later loop from computing a slow step again, so a kernel may do without it.
    """

    role: Literal["input", "result", "scratch", "kept"]
    step: int
    is_per_row: bool
    place: int = -1  # of a result, among the formula's results


class View(NamedTuple):
    """Some columns of a buffer: all of them, or those that the slice or join at the step `cut` takes from `parent`."""

    buffer: int
    step: int  # the step whose values it holds
    parent: int = -1
    cut: int = -1
    side: int = 0  # the operand of the join whose columns these are
    pace: int = 1  # how many columns of the buffer lie between one of the view and the next


class Access(NamedTuple):
    """A step that a loop reads from a view, or writes to one."""

    step: int
    view: int


class Loop(NamedTuple):
    """One pass over the columns of each row, or, if `domain` is None, over the rows themselves."""

    domain: int | None
    loads: Sequence[Access]  # in a loop over columns, these include the values per row that it uses
    steps: Sequence[int]  # those that it computes, in order
    stores: Sequence[Access]
    reductions: Sequence[Access]


class Schedule(NamedTuple):
    """The loops that compute the results of a formula, in order, and the memory that they use."""

    formula: ir.Formula
    buffers: Sequence[Buffer]
    views: Sequence[View]
    loops: Sequence[Loop]

    def is_written_early(self, buffer: int) -> bool:
        """Whether a result cannot share memory with an input, as a loop may read an element after it was written."""
        has_written = False
        for loop in self.loops:
            writes = [self.views[view] for _, view in loop.stores if self.views[view].buffer == buffer]
            reads = [self.views[view] for _, view in loop.loads]
            reads = [view for view in reads if self.buffers[view.buffer].role == "input"]
            if reads and (has_written or (writes and any(view.cut >= 0 for view in reads + writes))):
                return True
            has_written = has_written or bool(writes)
        return False


def source_of(steps: Sequence[ir.Step], index: int) -> int:
    """Returns the step that computes or loads the value of the step at `index`."""
    while not (step := steps[index]).is_uniform:
        factors = [operand for operand in step.operands if not _is_one(steps[operand])]
        if step.function not in IDENTITIES and not (step.function == "mul" and len(factors) == 1):
            break
        index = factors[0] if step.function == "mul" else step.operands[0]
    return index


def _is_one(step: ir.Step) -> bool:
    """Whether a step is the literal 1, by which a formula multiplies only to promote a dtype."""
    return step.function == "number" and float(step.text) == 1
