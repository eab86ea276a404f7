"""Updates of tensors in place."""

from typing import Any

from schemac.formulas.reading import columns, pairs
from schemac.formulas.reading.access import last_index
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Value
from schemac.formulas.structure import END


def filled(trace: Trace, like: Any, value: Any) -> Value:
    """Returns a new tensor of the shape and dtype of `like`, with the elements of `value`."""
    target, step = trace.tensor(like), trace.number(value)
    return trace.broadcast(step if trace.is_elementwise else trace.apply("assign", step, target), [like, value])


def copy(trace: Trace, target: Any, value: Any) -> Any:
    """`target.copy_(value)`."""
    _check_writable(trace, target)
    step = trace.apply("assign", trace.number(value), trace.as_number(target.step))
    trace.broadcast(step, [target, value])
    _store(trace, target, step)
    return target


def update(trace: Trace, target: Any, result: Any) -> Any:
    """Stores the result of a function in its first operand. Unlike a copy, that cannot turn floats into integers."""
    _check_writable(trace, target)
    check_fits(trace, target, result)
    return copy(trace, target, result)


def check_fits(trace: Trace, target: Value, result: Any) -> None:
    """Makes a call refuse to update an integer tensor with a floating result."""
    holds_floats = trace.apply("is_floating", trace.as_number(target.step))
    is_whole = trace.apply("not", trace.apply("is_floating", trace.tensor(result)))
    trace.check(trace.apply("or", holds_floats, is_whole), "a floating result cannot update an integer tensor in place")


def set_item(trace: Trace, target: Any, indexes: list[Any], value: Any) -> None:
    """`target[indexes] = value`."""
    _check_writable(trace, target)
    index = last_index(trace, target, indexes)
    if index is ... or index is None:
        copy(trace, target, value if index is ... or not trace.is_tensor(value) else columns.squeeze(trace, value))
        return
    if not isinstance(index, slice):
        index = columns.column_range(trace, target, index)
        value = columns.unsqueeze(trace, value) if trace.is_tensor(value) else value
    whole, (start, stop, stride) = trace.columns(target), columns.bounds(trace, index)
    like = trace.apply("slice", trace.as_number(target.step), start, stop, text=str(stride))
    part = filled(trace, trace.new(like), value).step
    if stride == 1:
        step = _with_range(trace, whole, part, start, stop)
    elif stride == 2 and index.stop is None and trace.literal(Value(start)) in (0, 1):
        pairs.check_even(trace, target)
        is_odd = trace.literal(Value(start)) == 1
        other = _kept(trace, whole, trace.graph.number(int(not is_odd)), stop, 2)
        step = trace.apply("interleave", *((other, part) if is_odd else (part, other)))
    else:
        raise Refusal("a formula can write to a range of columns, or to the pairs `0::2` and `1::2`")
    trace.slices[step, start, stop, stride] = part
    _store(trace, target, step)


def _with_range(trace: Trace, whole: int, part: int, start: int, stop: int) -> int:
    """Returns the step of `whole` with `part` in place of its columns from `start` to `stop`."""
    zero, end = trace.graph.number(0), trace.graph.number(END)
    step = part if start == zero else trace.apply("cat", _kept(trace, whole, zero, start), part)
    if stop == end:
        return step
    rest = stop if start == zero else trace.apply("width", step)  # `stop` may be before `start`
    return trace.apply("cat", step, _kept(trace, whole, rest, end))


def _kept(trace: Trace, whole: int, start: int, stop: int, stride: int = 1) -> int:
    """Returns a slice of a tensor. If the last update wrote just that slice, a kernel need not take it out again."""
    written = trace.slices.get((whole, start, stop, stride))
    return trace.apply("slice", whole, start, stop, text=str(stride)) if written is None else written


def _check_writable(trace: Trace, target: Any) -> None:
    trace.need_general("update a tensor in place")
    trace.tensor(target)
    if target.is_view:
        raise Refusal("a formula cannot write to a view", "assign to a slice of the whole, as in `x[..., a:b] = y`")
    if target.argument and target.argument not in trace.writable:
        hint = f"declare it as `Tensor(a!) {target.argument}`, or compute a new tensor, as in `x = x + y`"
        raise Refusal(f"this updates the argument `{target.argument}` in place", hint)
    if target.owners & trace.outside_loop:
        raise Refusal("this would carry a tensor from one item of the lists to the next", "make it inside the loop")
    if names := sorted(owner.argument for owner in target.shares if owner.argument):
        hint = "compute a new tensor, as in `h = h * 2`, or make this one with `.clone()`"
        raise Refusal(f"this updates a tensor that may be the argument `{names[0]}` itself", hint)


def _store(trace: Trace, target: Value, step: int) -> None:
    state = trace.state
    trace.updates += 1
    state.contents[target] = step
    for owner in target.owners:
        state.writes[owner] = state.writes.get(owner, {}) | {target: trace.updates}
