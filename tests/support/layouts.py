"""Calls of an elementwise operator on two tensors of any layout, and a check of each of its variants."""

from typing import NamedTuple

import torch
from hypothesis import strategies as st

SHAPES = [(2, 3, 4, 5), (2, 3, 1, 2, 5), (3, 1, 2, 2), (7, 37), (2, 0, 3, 3), (70,), ()]
MEMORY_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


class Call(NamedTuple):
    first: torch.Tensor
    second: torch.Tensor
    out: torch.Tensor | None  # None stands for an empty one, which the operator resizes


@st.composite
def tensors(draw, shape, dtype):
    """Draws a tensor of any layout. Its values are multiples of a quarter, which every floating dtype holds exactly."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    values = torch.randint(-12, 13, shape, generator=generator)
    values = (values / 4 if dtype.is_floating_point else values).to(dtype)
    layout = draw(st.sampled_from(["memory format", "contiguous", "permuted", "gaps", "negative view"]))
    if layout == "memory format":
        return values.clone(memory_format=MEMORY_FORMATS.get(len(shape), torch.contiguous_format))
    if layout == "permuted":
        return torch.empty_permuted(shape, draw(st.permutations(range(len(shape)))), dtype=dtype).copy_(values)
    if layout == "gaps":
        return torch.zeros((*shape, 2), dtype=dtype)[..., 1].copy_(values)
    return torch._neg_view(-values) if layout == "negative view" and dtype != torch.bool else values


@st.composite
def calls(draw, dtypes):
    shape, dtype = draw(st.sampled_from(SHAPES)), draw(st.sampled_from(dtypes))
    first = draw(tensors(shape, dtype))
    broadcast = [size if draw(st.booleans()) else 1 for size in shape][draw(st.integers(0, len(shape))) :]
    others = st.sampled_from(dtypes).flatmap(lambda other: tensors(shape, other) | tensors(broadcast, other))
    second = draw(st.just(first) | others)
    out = draw(st.none() | st.sampled_from([torch.float32, torch.float64]).flatmap(lambda other: tensors(shape, other)))
    return Call(*draw(st.permutations([first, second])), out)


def check_variants(call, function, in_place, expected):
    """Checks the functional, out and in-place variants against `expected`. `function` must also take `out`."""
    first, second, out = call
    tolerance = torch.finfo(expected.dtype).eps * 4 if expected.is_floating_point() else 0

    def check(result):
        torch.testing.assert_close(result.double(), expected.double(), atol=tolerance, rtol=tolerance)

    result = function(first, second)
    assert result.dtype == expected.dtype
    check(result)
    out = expected.new_empty(0) if out is None else out
    narrowest = min(out.dtype, expected.dtype, key=lambda dtype: dtype.itemsize)
    tolerance = max(tolerance, torch.finfo(narrowest).eps * 4 if narrowest.is_floating_point else 0)
    assert function(first, second, out=out) is out
    check(out)
    if first.shape == expected.shape and first.dtype == expected.dtype:
        target = first.clone()
        assert in_place(target, target if second is first else second) is target
        check(target)
