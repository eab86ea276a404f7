"""Finds the steps of a formula whose rows have one width. Such a set is a domain, and each loop runs over one.

Widths are known only when the formula is called. An input may then turn out to have one column in a wider domain, and
is broadcast.
"""

from collections.abc import Iterable, Iterator, Sequence

from schemac import ir
from schemac.formulas.structure import JOINS, REDUCTIONS, read_operands


def is_pointwise(formula: ir.Formula) -> bool:
    """Whether no step concerns rows, so that any dimension can serve as the columns."""
    return not any(step.is_per_row or step.function in ("slice", *JOINS) for step in formula.steps)


def find_domains(formula: ir.Formula, pairs: Iterable[tuple[int, int]] = ()) -> list[int]:
    """Returns the number of each step's domain, or -1 if it has no columns. The steps of each pair share a domain."""
    steps = formula.steps
    has_columns = [not (step.is_uniform or step.is_per_row) for step in steps]
    if is_pointwise(formula):
        return [0 if is_wide else -1 for is_wide in has_columns]
    leader = list(range(len(steps)))

    def leader_of(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    links = [(index, other) for index in range(len(steps)) for other in _as_wide_as(steps, index)]
    for one, other in [*links, *pairs]:
        if has_columns[one] and has_columns[other]:
            leader[leader_of(one)] = leader_of(other)
    numbers: dict[int, int] = {}
    return [
        numbers.setdefault(leader_of(index), len(numbers)) if is_wide else -1
        for index, is_wide in enumerate(has_columns)
    ]


def _as_wide_as(steps: Sequence[ir.Step], index: int) -> Iterator[int]:
    """Yields the steps that have the width of the step at `index`."""
    step = steps[index]
    if step.function == "part":
        yield steps[step.operands[1]].operands[int(step.text)]
    elif step.function == "spread":
        yield steps[step.operands[1]].operands[0]
    elif step.function in ("assign", "expand", "fit", "is_column"):
        yield from step.operands
    elif step.function not in ("slice", *JOINS, *REDUCTIONS):
        yield from read_operands(step)
