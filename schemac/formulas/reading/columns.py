"""The functions that reduce, cut and join the columns of tensors."""

from functools import reduce
from typing import Any

from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Pieces, Value, wrong_kind
from schemac.formulas.structure import END

MAX_PIECES = 256
ADD_DIMENSION = (
    "to broadcast a tensor along another dimension, such as the heads, unsqueeze it before the call; "
    "for one value in each row, write `.unsqueeze(-1)`"
)


def check_dim(trace: Trace, dim: Any) -> None:
    """Refuses any dimension but the last."""
    trace.need_general("work along a dimension")
    if trace.literal(dim[0] if isinstance(dim, tuple) and len(dim) == 1 else dim) != -1:
        hint = "write `dim=-1` if that is the last one, and otherwise transpose the tensor before the call"
        raise Refusal("a formula works only along the last dimension", hint, dim)


def width(trace: Trace, tensor: Any, text: str = "") -> Value:
    return Value(trace.apply("width", trace.columns(tensor), text=text))


def rank(trace: Trace, tensor: Any) -> Value:
    trace.need_general("use the shape of a tensor")
    return Value(trace.apply("rank", trace.tensor(tensor)))


def require(trace: Trace, left: Any, comparison: str, right: Any, message: str) -> None:
    """Makes a call raise `message` unless two numbers compare as `comparison` says. Each may be a Python integer."""
    sides = [trace.graph.number(side) if type(side) is int else trace.uniform(side) for side in (left, right)]
    trace.check(trace.apply(comparison, *sides), message)


def reduced(trace: Trace, tensor: Any, function: str, text: str = "") -> Value:
    return trace.new(trace.apply(function, trace.columns(tensor), text=text))


def gather(trace: Trace, tensor: Any, index: Any) -> Value:
    return trace.new(trace.apply("gather", trace.columns(tensor), trace.columns(index)))


def squeeze(trace: Trace, tensor: Any) -> Value:
    return trace.view(trace.apply("squeeze", trace.columns(tensor)), tensor, has_dim=False)


def drop_dim(trace: Trace, tensor: Any, keepdim: Any) -> Any:
    """Returns the result of a reduction, without the last dimension unless `keepdim`."""
    if not isinstance(keepdim, bool):
        raise Refusal("`keepdim` must be `True` or `False`", about=keepdim)
    return tensor if keepdim else trace.new(squeeze(trace, tensor).step, has_dim=False)


def unsqueeze_at(trace: Trace, tensor: Any, dim: Any) -> Value:
    trace.need_general("work along a dimension")
    if trace.literal(dim) != -1:
        raise Refusal("a formula can only add a last dimension", ADD_DIMENSION, dim)
    return unsqueeze(trace, tensor)


def unsqueeze(trace: Trace, tensor: Any) -> Value:
    trace.need_general("work along a dimension")
    step = trace.tensor(tensor)
    if tensor.has_dim:
        hint = "only a tensor with one value for each row can be unsqueezed"
        raise Refusal("this tensor already has the dimension of columns", hint)
    trace.extents.unsqueezed.update(tensor.sources)
    return trace.view(trace.apply("unsqueeze", step), tensor)


def bounds(trace: Trace, part: slice) -> tuple[int, int, int]:
    """Returns the steps of a slice's start and stop, and its stride."""
    stride = 1 if part.step is None else trace.integer(part.step, "the step of a slice")
    if stride < 1:
        raise Refusal("the step of a slice must be positive")
    for bound in (part.start, part.stop):
        if isinstance(trace.literal(bound), float):
            raise Refusal("the bounds of a slice must be integers")
    start = trace.graph.number(0) if part.start is None else trace.uniform(part.start)
    return start, trace.graph.number(END) if part.stop is None else trace.uniform(part.stop), stride


def sliced(trace: Trace, tensor: Any, part: slice) -> Value:
    """`tensor[..., part]`. A single column becomes a value per row, which is cheap to broadcast."""
    whole, (start, stop, stride) = trace.columns(tensor), bounds(trace, part)
    first, last = trace.literal(Value(start)), trace.literal(Value(stop))
    if (first, last, stride) == (0, END, 1):
        return trace.view(whole, tensor)
    if first is not None and last == (END if first == -1 else first + 1):
        return trace.view(trace.apply("unsqueeze", column(trace, tensor, Value(start)).step), tensor)
    return trace.view(trace.apply("slice", whole, start, stop, text=str(stride)), tensor)


def column(trace: Trace, tensor: Any, index: Any) -> Value:
    """`tensor[..., index]`, for a number."""
    whole = trace.columns(tensor)
    part = column_range(trace, tensor, index)
    step = trace.apply("slice", whole, *bounds(trace, part)[:2], text="1")
    return trace.view(trace.apply("squeeze", step), tensor, has_dim=False)


def column_range(trace: Trace, tensor: Any, index: Any) -> slice:
    """Returns the slice of the one column at `index`, which each call checks."""
    if trace.is_tensor(index) or isinstance(index, bool):
        raise Refusal("an index must be an integer", "for an index in each row, use `gather`", index)
    size, literal = width(trace, tensor), trace.literal(index)
    message = "an index is out of range for the last dimension"
    if literal is None or literal >= 0:
        require(trace, index, "lt", size, message)
    if literal is None or literal < 0:
        require(trace, trace.function("neg", index), "le", size, message)
    start = index if literal is not None else trace.function("remainder", index, _at_least_one(trace, size))
    return slice(start, None if literal == -1 else trace.function("add", start, trace.constant(1)))


def _at_least_one(trace: Trace, size: Value) -> Value:
    return trace.function("max", size, trace.constant(1))


def chunk(trace: Trace, tensor: Any, chunks: Any) -> tuple[Value, ...]:
    count, size = trace.integer(chunks, "the number of chunks"), width(trace, tensor)
    if not 0 < count <= MAX_PIECES:
        raise Refusal(f"the number of chunks must be from 1 to {MAX_PIECES}", about=chunks)
    length = trace.function("floor_divide", trace.function("add", size, trace.constant(count - 1)), chunks)
    pieces = _equal_pieces(trace, tensor, length, count)
    before_last = trace.function("mul", length, trace.constant(count - 1))
    require(trace, before_last, "lt", _at_least_one(trace, size), f"this width does not give {count} chunks")
    return pieces


def split(trace: Trace, tensor: Any, sizes: Any) -> tuple[Value, ...] | Pieces:
    trace.columns(tensor)
    if not isinstance(sizes, tuple):
        return Pieces(tensor, Value(trace.uniform(sizes)))
    edges: list[Any] = [None]
    for size in sizes:
        if trace.literal(size) is None or trace.integer(size, "a size") < 0:
            require(trace, size, "ge", 0, "the sizes of `split` must not be negative")
        edges.append(size if edges[-1] is None else trace.function("add", edges[-1], size))
    require(trace, edges[-1] or 0, "eq", width(trace, tensor), "the sizes of `split` must add up to the width")
    return tuple([sliced(trace, tensor, slice(*edges[place : place + 2])) for place in range(len(sizes))])


def unpack(trace: Trace, pieces: Pieces, count: int) -> tuple[Value, ...]:
    """Returns the pieces of a `split` that is unpacked into `count` names."""
    size, message = width(trace, pieces.tensor), f"this width is not split into {count} pieces"
    require(trace, trace.function("mul", pieces.size, trace.constant(count)), "ge", size, message)
    before_last = trace.function("mul", pieces.size, trace.constant(count - 1))
    require(trace, before_last, "lt", _at_least_one(trace, size), message)
    return _equal_pieces(trace, pieces.tensor, pieces.size, count)


def _equal_pieces(trace: Trace, tensor: Value, length: Value, count: int) -> tuple[Value, ...]:
    trace.spend(count)
    inner = [
        length if place == 1 else trace.function("mul", length, trace.constant(place)) for place in range(1, count)
    ]
    edges = [None, *inner, None]
    return tuple([sliced(trace, tensor, slice(*edges[place : place + 2])) for place in range(count)])


def cat(trace: Trace, tensors: Any) -> Value:
    if not isinstance(tensors, tuple) or not tensors:
        raise wrong_kind(tensors, "a list of one or more tensors")
    trace.spend(len(tensors))
    steps = [trace.columns(tensor) for tensor in tensors]
    return trace.new(reduce(lambda left, right: trace.apply("cat", left, right), steps))
