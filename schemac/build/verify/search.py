"""Finds dtypes and shapes that a formula accepts, from its steps and by trying them on its unfused form."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, count, product
from typing import Any, NamedTuple

import torch

from schemac import ir
from schemac.build.verify.unfused import Refused, Unfused
from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.structure import read_operands

Shape = tuple[int, ...]
_MOST_TRIES = 600  # in each of the two rounds of a search
_MOST_PAIRED = 8  # tensors of which two may change at once, as the cosines and the sines of a rotation must
_NARROWEST = 8  # the least width of the first round
_WIDEST = 2**15  # a greater number in a formula is not taken for a width


class Form(NamedTuple):
    """How one tensor differs from the others of a call."""

    is_per_row: bool = False
    is_index: bool = False
    dtype: torch.dtype | None = None  # None for the floating dtype of the case
    width_factor: float | None = 1  # None for one column
    rank: int | None = None  # it has only this many of the last dimensions

    def shape(self, whole: Shape) -> Shape:
        if whole and self.is_per_row:
            whole = whole[:-1]
        elif whole:
            whole = (*whole[:-1], 1 if self.width_factor is None else int(whole[-1] * self.width_factor))
        return whole if self.rank is None else whole[max(len(whole) - self.rank, 0) :]


class Fit(NamedTuple):
    """The form of each tensor of a call, and the rank and the width of a tensor of the plain form."""

    forms: Mapping[str, Form]
    rank: int = 2
    width: int = 16


def find_fit(formula: ir.Formula, tensors: Iterable[str], others: Mapping[str, Any]) -> Fit:
    """Returns a fit for the named tensors, beside the other arguments. Raises Refused if it finds none.

    It changes one thing at a time, and goes on from the fit for which the most steps could be computed. A single
    column or row suits many formulas and tests little, so only a second round tries those.
    """
    start = Fit({name: _form_in(formula, name) for name in tensors})
    widths = _widths(formula, others)
    refusals = []
    for may_be_trivial in (False, True):
        order = count()
        waiting = [(0, next(order), start)]
        seen: set[tuple[object, ...]] = set()
        while waiting and len(seen) < _MOST_TRIES:
            for fit in _neighbours(heapq.heappop(waiting)[2], widths, may_be_trivial):
                if (key := (*fit.forms.values(), fit.rank, fit.width)) not in seen:
                    seen.add(key)
                    try:
                        Unfused(formula, {**others, **_zeros(fit)})
                    except Refused as refusal:
                        refusals.append(refusal)
                        heapq.heappush(waiting, (-refusal.progress, next(order), fit))
                    else:
                        return fit
    raise max(refusals, key=lambda refusal: refusal.progress)


def _zeros(fit: Fit) -> dict[str, torch.Tensor]:
    """Returns tensors of a fit. Other integers than indices are ones, which can be divided by."""
    shape = (*(3, 5, 7)[: fit.rank - 1], fit.width)
    return {
        name: torch.full(form.shape(shape), 0 if form.is_index else 1, dtype=form.dtype or torch.float32)
        for name, form in fit.forms.items()
    }


def _neighbours(fit: Fit, widths: Iterable[int], may_be_trivial: bool) -> Iterator[Fit]:
    """Yields a fit, and those that differ from it in one thing, or in the width of two tensors."""
    yield fit
    yield from (fit._replace(rank=rank) for rank in ((3, 4, 1) if may_be_trivial else (3, 4)))
    yield from (fit._replace(width=width) for width in widths if may_be_trivial or width >= _NARROWEST)
    for name, form in reversed(list(fit.forms.items())):
        changed = [form._replace(rank=0)] if form.is_per_row or may_be_trivial else []
        if not form.is_per_row:
            factors = (0.5, 2, 0.25, 3, None) if may_be_trivial else (0.5, 2, 0.25, 3)
            changed += [form._replace(rank=1), *[form._replace(width_factor=factor) for factor in factors]]
        changed += [] if form.dtype else [form._replace(dtype=dtype) for dtype in (torch.int32, torch.bool)]
        yield from (fit._replace(forms={**fit.forms, name: other}) for other in changed)
    with_columns = [name for name, form in fit.forms.items() if not (form.is_per_row or form.is_index)]
    for pair, factor in product(combinations(with_columns[:_MOST_PAIRED], 2), (0.5, 2)):
        yield fit._replace(
            forms={**fit.forms, **{name: fit.forms[name]._replace(width_factor=factor) for name in pair}}
        )


def _widths(formula: ir.Formula, others: Mapping[str, Any]) -> list[int]:
    """Returns the widths that the integers of a formula and of its arguments suggest."""
    numbers = [
        int(step.text) for step in formula.steps if step.function == "number" and step.text.lstrip("-").isdigit()
    ]
    sizes = sorted({abs(number) for number in (*numbers, *others.values()) if type(number) is int} - {0}, reverse=True)
    widths = [
        48,
        *[width for size in sizes for width in (size, 2 * size, size + 1)],
        sum(size for size in sizes if size < _WIDEST),
    ]
    return [width for width in dict.fromkeys([*widths, *range(12, 0, -1)]) if 0 < width < _WIDEST]


def _form_in(formula: ir.Formula, name: str) -> Form:
    """Returns what the steps of a formula tell about one of its tensors."""
    steps = formula.steps
    own = {index for index, step in enumerate(steps) if step.function == "argument" and step.text == name}
    is_per_row = any(steps[index].is_per_row for index in own)
    if own & _sources(formula, [step.operands[1] for step in steps if step.function == "gather"]):
        return Form(is_per_row, is_index=True, dtype=torch.int64, width_factor=None)
    if own & _sources(formula, [step.operands[0] for step in steps if step.function == "as_condition"]):
        return Form(is_per_row, dtype=torch.bool)
    return Form(is_per_row)


def _sources(formula: ir.Formula, roots: Iterable[int]) -> set[int]:
    """Returns the steps that give their dtype to `roots`."""
    reached = set(roots)
    for index, step in reversed(list(enumerate(formula.steps))):
        keeps_dtype = not (step.is_condition or step.function == "cast")
        if index in reached and keeps_dtype:
            is_choice = step.function == "choose" or (
                step.function in FUNCTIONS and FUNCTIONS[step.function].conditions
            )
            reached.update(read_operands(step)[1 if is_choice else 0 :])
    return reached
