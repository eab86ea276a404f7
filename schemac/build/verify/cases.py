"""The seeded inputs on which a formula is verified."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from schemac import ir

Shape = tuple[int, ...]


class Case(NamedTuple):
    """The arguments of one call, and a gradient for each of its results."""

    layout: str
    dtype: torch.dtype
    tensors: dict[str, Tensor]
    numbers: dict[str, float]
    grads: list[Tensor]

    @property
    def shape(self) -> torch.Size:
        return self.grads[0].shape

    def with_tensors(self, change: Callable[[Tensor], Tensor]) -> "Case":
        """Returns the case with `change` applied to each tensor and gradient."""
        tensors = {name: change(tensor) for name, tensor in self.tensors.items()}
        return self._replace(tensors=tensors, grads=list(map(change, self.grads)))

    def __str__(self) -> str:
        return f"{dtype_name(self.dtype)}, {self.layout}"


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


class Layout(NamedTuple):
    """How to make the tensors of a case. The arguments take the `shapes` in turn."""

    name: str
    shapes: tuple[Shape, ...]
    values: Callable[[Shape, torch.Generator], Tensor] = _varied
    view: Callable[[Tensor], Tensor] = Tensor.detach
    uses_defaults: bool = True


CONTIGUOUS = Layout("contiguous", ((16, 128),))
LAYOUTS = (
    CONTIGUOUS,
    Layout("with a tail", ((1021,),), uses_defaults=False),
    Layout("shorter than a vector", ((3,),)),
    Layout("transposed", ((37, 19),), view=Tensor.t),
    Layout("strided", ((5, 134),), view=lambda tensor: tensor[:, 1::2], uses_defaults=False),
    Layout("broadcast", ((3, 5, 35), (35,), (5, 1)), fractions),
    Layout("0-d beside 1-d", ((67,), ()), fractions),
    Layout("0-d", ((),), fractions),
    Layout("empty", ((0, 3),)),
)
# PyTorch splits a loop among threads from 32,768 elements on.
LARGE = Layout("split among threads", ((33_001,),))


def cases(schema: ir.Schema, dtypes: tuple[torch.dtype, ...], device: torch.device) -> Iterator[Case]:
    """Yields each layout in each dtype, and one large case."""
    yield from (make_case(schema, layout, dtype, device) for dtype in dtypes for layout in LAYOUTS)
    yield make_case(schema, LARGE, dtypes[0], device)


def make_case(schema: ir.Schema, layout: Layout, dtype: torch.dtype, device: torch.device) -> Case:
    """Returns a case whose values are the same in every run and on every device."""
    generator = torch.Generator().manual_seed(0)

    def tensor(shape: Shape) -> Tensor:
        return layout.view(layout.values(shape, generator).to(device, dtype))

    names = [argument.name for argument in schema.inputs if argument.leaf == "Tensor"]
    tensors = {name: tensor(layout.shapes[place % len(layout.shapes)]) for place, name in enumerate(names)}
    others = [argument for argument in schema.inputs if argument.leaf != "Tensor"]
    numbers = {argument.name: _number(argument, place, layout.uses_defaults) for place, argument in enumerate(others)}
    return Case(layout.name, dtype, tensors, numbers, [tensor(layout.shapes[0]) for _ in schema.returns])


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
