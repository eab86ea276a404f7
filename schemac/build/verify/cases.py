"""The seeded inputs on which a formula is verified."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor

from schemac import ir
from schemac.build.verify.search import Fit, Form, Shape, find_fit
from schemac.build.verify.unfused import Refused, Unfused


class Case(NamedTuple):
    """The arguments of one call, or of one item of its lists, and a gradient for each of its results."""

    layout: str
    dtype: torch.dtype
    tensors: dict[str, Tensor]
    numbers: dict[str, Any]  # and None for each optional argument that is left out
    grads: list[Tensor]

    @property
    def arguments(self) -> dict[str, Any]:
        return self.tensors | self.numbers

    @property
    def differentiable(self) -> list[str]:
        """Returns the names of the tensors that can have gradients."""
        return [name for name, tensor in self.tensors.items() if tensor.is_floating_point()]

    def with_tensors(self, change: Callable[[Tensor], Tensor]) -> "Case":
        """Returns the case with `change` applied to each tensor and gradient."""
        tensors = {name: change(tensor) for name, tensor in self.tensors.items()}
        return self._replace(tensors=tensors, grads=list(map(change, self.grads)))

    def __str__(self) -> str:
        absent = [f"without {name}" for name, value in self.numbers.items() if value is None]
        return ", ".join([dtype_name(self.dtype), self.layout, *absent])


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _varied(shape: Shape, generator: torch.Generator) -> Tensor:
    """Returns values of both signs and several sizes, with enough zeros, halves and integers to meet kinks and ties."""
    normal = torch.randn(shape, dtype=torch.float64, generator=generator)
    kinds = torch.stack(
        [normal, normal * 6, normal / 100, normal.sigmoid(), 1 + normal.abs(), (normal * 3).round() / 2]
    )
    return kinds.gather(0, torch.randint(len(kinds), (1, *shape), generator=generator))[0]


def fractions(shape: Shape, generator: torch.Generator) -> Tensor:
    """Returns values that are in the domain of most functions, since one NaN would hide the rest of a sum."""
    return torch.empty(shape, dtype=torch.float64).uniform_(0.1, 0.9, generator=generator)


def _transposed(tensor: Tensor) -> Tensor:
    return tensor.mT.contiguous().mT if tensor.dim() > 1 else tensor


def _strided(tensor: Tensor) -> Tensor:
    return torch.stack((tensor, tensor), -1)[..., 1]


class Layout(NamedTuple):
    """How to make the tensors of a case. The first takes the first of the `shapes`, and the others the rest in turn."""

    name: str
    shapes: tuple[Shape, ...]
    values: Callable[[Shape, torch.Generator], Tensor] = _varied
    view: Callable[[Tensor], Tensor] = Tensor.detach
    uses_defaults: bool = True
    has_optionals: bool = True
    integer: str = ""  # the name of a tensor to give as int8


CONTIGUOUS = Layout("contiguous", ((16, 128),))
LAYOUTS = (
    CONTIGUOUS,
    Layout("with a tail", ((1021,),), uses_defaults=False, has_optionals=False),
    Layout("shorter than a vector", ((3,),), has_optionals=False),
    Layout("transposed", ((19, 37),), view=_transposed),
    Layout("strided", ((5, 67),), view=_strided, uses_defaults=False),
    Layout("broadcast", ((3, 5, 35), (35,), (5, 1), (3, 5, 35)), fractions),
    Layout("0-d beside 1-d", ((67,), (), (67,)), fractions),
    Layout("0-d", ((),), fractions),
    Layout("empty", ((0, 3),)),
)
ROW_LAYOUTS = (
    Layout("many short rows", ((3, 100, 6),), fractions, has_optionals=False),
    Layout("with weights", ((70, 40), (40,)), fractions),
)
# PyTorch splits a loop among threads from 32,768 elements on.
LARGE = Layout("split among threads", ((33_001,),))
LARGE_ROWS = Layout("long rows, split among threads", ((15, 2201),), fractions)


class Inputs:
    """Makes the cases of one formula. `refusal` says why it found no inputs for some numbers and optionals."""

    def __init__(self, schema: ir.Schema, formula: ir.Formula) -> None:
        self._schema, self._formula = schema, formula
        self._fits: dict[tuple[bool, bool], Fit | None] = {}
        self.refusal = ""

    def cases(self, dtypes: tuple[torch.dtype, ...], device: torch.device) -> Iterator[Case]:
        """Yields each layout in each dtype, and a few more cases in the first. It skips what the formula refuses."""
        layouts, once = list(LAYOUTS), [LARGE]
        if not self._formula.is_elementwise:
            layouts += ROW_LAYOUTS
            names = [argument.name for argument in self._schema.inputs if argument.leaf == "Tensor"]
            once = [LARGE_ROWS, *[Layout(f"{name} of int8", ((5, 22),), integer=name) for name in names]]
        for dtype, layout in [*product(dtypes, layouts), *product(dtypes[:1], once)]:
            yield from filter(None, [self.case(layout, dtype, device)])

    def case(self, layout: Layout, dtype: torch.dtype, device: torch.device) -> Case | None:
        """Returns the case nearest to a layout that the formula accepts. It is the same in every run, on any device."""
        fit, numbers = self._fit(layout), self._numbers(layout)
        if fit is None or (layout.integer and fit.forms[layout.integer].dtype):
            return None
        for shapes, indices in product(_candidates(layout.shapes, fit), (1, 0.5, 0)):
            generator = torch.Generator().manual_seed(0)
            tensors = _tensors(layout._replace(shapes=shapes), fit, dtype, indices, generator)
            try:
                results = Unfused(self._formula, tensors | numbers).results
            except Refused:
                continue
            grads = [_as_gradient(layout.values(tuple(result.shape), generator), result) for result in results]
            case = Case(layout.name, dtype, tensors, numbers, grads)
            return case.with_tensors(lambda tensor: layout.view(tensor.to(device)))
        return None

    def _fit(self, layout: Layout) -> Fit | None:
        key, numbers = (layout.uses_defaults, layout.has_optionals), self._numbers(layout)
        if key not in self._fits:
            names = [argument.name for argument in self._schema.inputs if argument.name not in numbers]
            try:
                self._fits[key] = find_fit(self._formula, names, numbers)
            except Refused as refusal:
                self._fits[key], self.refusal = None, self.refusal or str(refusal)
        return self._fits[key]

    def _numbers(self, layout: Layout) -> dict[str, Any]:
        others = [argument for argument in self._schema.inputs if argument.leaf != "Tensor"]
        numbers = {own.name: _number(own, place, layout.uses_defaults) for place, own in enumerate(others)}
        optionals = [argument.name for argument in self._schema.inputs if argument.type.text.endswith("?")]
        return numbers | dict.fromkeys([] if layout.has_optionals else optionals)


def _candidates(shapes: tuple[Shape, ...], fit: Fit) -> Iterator[tuple[Shape, ...]]:
    """Yields the shapes of a layout, and then the same with a width or a rank that is nearer to that of a fit."""
    if not (first := shapes[0]):
        yield shapes
        return
    own = first[-1]
    widths = dict.fromkeys([own, own + own % 2, -(-own // fit.width) * fit.width, fit.width])
    for width, rank in product(widths, dict.fromkeys([len(first), fit.rank])):
        ranked = [((1,) * rank + shape)[-rank:] if len(shape) == len(first) else shape[-rank:] for shape in shapes]
        yield tuple([(*shape[:-1], width) if shape[-1:] == (own,) else shape for shape in ranked])


def _tensors(
    layout: Layout, fit: Fit, dtype: torch.dtype, indices: float, generator: torch.Generator
) -> dict[str, Tensor]:
    """Returns the tensors of a case. An index may name one of the first columns, as many as the fraction `indices`."""
    first, *others = layout.shapes
    with_columns = [name for name, form in fit.forms.items() if not (form.is_per_row or form.is_index)]
    shapes = {name: others[place % len(others)] for place, name in enumerate(with_columns[1:] if others else [])}

    def tensor(name: str, form: Form) -> Tensor:
        shape, own = form.shape(shapes.get(name, first)), torch.int8 if name == layout.integer else form.dtype or dtype
        if own.is_floating_point:
            return layout.values(shape, generator).to(own)
        if form.is_index:
            return torch.randint(max(int(indices * sum(first[-1:])), 1), shape, generator=generator)
        odd = torch.randint(-10, 10, shape, generator=generator) * 2 + 1  # any of these can be divided by
        return odd > 0 if own == torch.bool else odd.to(own)

    return {name: tensor(name, form) for name, form in fit.forms.items()}


def _as_gradient(values: Tensor, result: Tensor) -> Tensor:
    return values.to(result.dtype) if result.is_floating_point() else torch.zeros_like(result)


def _number(argument: ir.Argument, place: int, uses_defaults: bool) -> float:
    """Returns a value for a number argument. Values rise with `place`, so that a lower bound is below an upper one."""
    default = argument.default.value if argument.default else None
    if argument.leaf == "bool":
        return bool(default) == uses_defaults
    if uses_defaults and isinstance(default, int | float):
        return default
    if argument.leaf == "int":
        return place + (2 if uses_defaults else 3)
    return (place + 1) / (place + (3 if uses_defaults else 2))
