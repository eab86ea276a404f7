"""Interleaved pairs of columns, which PyTorch spells with one more dimension of size 2."""

from typing import Any

from schemac.formulas.reading import columns
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Pairs, Rows, Shape, Value, wrong_kind

_RESHAPES = "it can make pairs with `x.reshape(*x.shape[:-1], -1, 2)`, and join them with `.flatten(-2)`"


def stack(trace: Trace, tensors: Any) -> Pairs | Value:
    if isinstance(tensors, tuple) and all(isinstance(item, Value) and item.has_dim is False for item in tensors):
        return columns.cat(trace, tuple([columns.unsqueeze(trace, tensor) for tensor in tensors]))
    if not isinstance(tensors, tuple) or len(tensors) != 2:
        raise Refusal("`stack` takes two tensors, whose columns it interleaves", about=tensors)
    even, odd = [trace.new(trace.columns(tensor)) for tensor in tensors]
    return Pairs(even, odd, are_stacked=True)


def unflatten(trace: Trace, tensor: Any, sizes: Any) -> Pairs:
    if not isinstance(sizes, tuple) or len(sizes) != 2 or trace.literal(sizes[1]) != 2:
        raise Refusal("a formula can only split the columns into pairs", "write the sizes `(-1, 2)`", sizes)
    check_even(trace, tensor)
    two = trace.constant(2)
    even, odd = [columns.sliced(trace, tensor, slice(trace.constant(start), None, two)) for start in (0, 1)]
    _check_width(trace, even, sizes[0])
    return Pairs(even, odd)


def check_even(trace: Trace, tensor: Any) -> None:
    odd = trace.function("remainder", columns.width(trace, tensor), trace.constant(2))
    columns.require(trace, odd, "eq", 0, "pairs need an even width")


def unbind(trace: Trace, pairs: Any) -> tuple[Value, Value]:
    """Returns the halves of pairs. Those of a `stack` have the dtype to which it promotes them."""
    if not isinstance(pairs, Pairs):
        raise wrong_kind(pairs, "a tensor of pairs", "make one with `x.unflatten(-1, (-1, 2))`")
    if not pairs.are_stacked:
        return pairs.even, pairs.odd
    joined = interleave(trace, pairs)
    even, odd = [trace.apply("cast_like", trace.number(half), joined.step) for half in (pairs.even, pairs.odd)]
    return trace.view(even, joined), trace.view(odd, joined)


def interleave(trace: Trace, pairs: Pairs) -> Value:
    step = trace.apply("interleave", trace.columns(pairs.even), trace.columns(pairs.odd))
    return trace.new(step) if pairs.are_stacked else trace.view(step, pairs.even)


def flatten(trace: Trace, pairs: Any, start_dim: Any, end_dim: Any) -> Value:
    trace.need_general("change the shape of a tensor")
    start = trace.integer(start_dim, "`start_dim`")
    if not isinstance(pairs, Pairs) or trace.literal(end_dim) != -1 or start == -1 or start < -2:
        raise Refusal("a formula can only flatten pairs", _RESHAPES)
    if start >= 0:
        message = f"`flatten({start})` must join only the last two dimensions"
        columns.require(trace, columns.rank(trace, pairs.even), "eq", start + 1, message)
    return interleave(trace, pairs)


def repeat_interleave(trace: Trace, tensor: Any, repeats: Any) -> Value:
    if trace.literal(repeats) != 2:
        raise Refusal("a formula can only repeat each column twice", about=repeats)
    return interleave(trace, Pairs(tensor, tensor, are_stacked=True))


def reshape(trace: Trace, tensor: Any, shape: tuple[Any, ...]) -> Pairs | Value:
    """A reshape that keeps the rows, and so at most makes pairs or joins them."""
    trace.need_general("change the shape of a tensor")
    sizes = sizes_of(trace, shape[0]) if len(shape) == 1 and isinstance(shape[0], Shape | tuple) else shape
    if len(sizes) not in (2, 3) or not isinstance(sizes[0], Rows):
        hint = f"it takes any number of leading dimensions, so leave this out or reshape before the call; {_RESHAPES}"
        raise Refusal("a formula cannot change the rows of a tensor", hint)
    flat = interleave(trace, tensor) if isinstance(tensor, Pairs) else trace.view(trace.columns(tensor), tensor)
    _check_rows(trace, flat, sizes[0].tensor)
    if len(sizes) == 3:
        return unflatten(trace, flat, sizes[1:])
    _check_width(trace, flat, sizes[1])
    return flat


def sizes_of(trace: Trace, sizes: Any) -> tuple[Any, ...]:
    """Returns the items of a tuple or a shape."""
    if isinstance(sizes, Shape):
        return Rows(sizes.tensor), columns.width(trace, sizes.tensor)
    if not isinstance(sizes, tuple):
        raise wrong_kind(sizes, "a tuple")
    return sizes


def _check_width(trace: Trace, tensor: Value, size: Any) -> None:
    if trace.literal(size) != -1:
        columns.require(trace, columns.width(trace, tensor), "eq", size, "the new shape does not fit the width")


def _check_rows(trace: Trace, tensor: Value, like: Value) -> None:
    """Requires two tensors to have the same rank, and rows that broadcast, unless one is a cast of the other."""
    own, other = trace.columns(tensor), trace.columns(like)
    if own != other and (trace.steps[own].function, trace.steps[own].operands) != ("cast", (other,)):
        both = trace.new(trace.apply("add", own, trace.apply("sum", other)))
        for side in (tensor, like):
            message = "the new shape must keep the rows"
            columns.require(trace, columns.rank(trace, side), "eq", columns.rank(trace, both), message)
