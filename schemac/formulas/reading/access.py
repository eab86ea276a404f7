"""Global names, attributes and subscripts."""

import math
from typing import Any

from schemac.formulas.reading import columns, dtypes, pairs
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Device, Dtype, Limits, Module, Pairs, Pieces, Rows, Shape, Value, wrong_kind

CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
GLOBALS = {
    "None": None,
    "True": True,
    "False": False,
    "...": ...,
    "torch": Module("torch"),
    "F": Module("torch.nn.functional"),
    "math": Module("math"),
}
_SUBMODULES = frozenset({"torch.nn", "torch.nn.functional", "torch.special", "torch.linalg"})
_WHOLE = slice(None, None, None)


def attribute(trace: Trace, owner: Any, name: str) -> Any:
    """`owner.name`, where that is not called."""
    if isinstance(owner, Module):
        return _of_module(trace, owner.path, name)
    if isinstance(owner, Limits):
        return dtypes.limit(trace, owner, name)
    if isinstance(owner, Device) or name in ("is_cuda", "is_cpu"):
        raise Refusal("a formula is the same on every device", "choose by the device before the call")
    if name == "data":
        return trace.alias(trace.apply("detach", trace.tensor(owner)), owner, is_view=True)
    if name == "device":
        trace.tensor(_measured(trace, owner))
        return Device()
    if name not in ("shape", "dtype", "ndim"):
        hint = "a tensor has `shape`, `dtype`, `ndim`, `device` and `data`, and a method must be called"
        raise Refusal(f"unknown attribute `{name}`", hint, code="formula-name")
    trace.need_general(f"use the {'dtype' if name == 'dtype' else 'shape'} of a tensor")
    step = trace.tensor(_measured(trace, owner))
    if name == "dtype":
        return Dtype(like=step)
    return Shape(_measured(trace, owner)) if name == "shape" else Value(trace.apply("rank", step))


def _measured(trace: Trace, tensor: Any) -> Any:
    """Returns a tensor of the same shape and dtype, which later updates in place do not concern."""
    if not isinstance(tensor, Value):
        return tensor
    if tensor.given is not None:
        trace.read(tensor)
    return Value(tensor.step, tensor.has_dim, tensor.sources)


def _of_module(trace: Trace, path: str, name: str) -> Any:
    if f"{path}.{name}" in _SUBMODULES:
        return Module(f"{path}.{name}")
    if path in ("torch", "math") and name in CONSTANTS:
        return trace.constant(CONSTANTS[name])
    if path == "torch" and name in dtypes.DTYPES:
        return Dtype(dtypes.DTYPES[name])
    hint = f"the constants are {', '.join(CONSTANTS)}, and the dtypes are {', '.join(dtypes.DTYPES)}"
    raise Refusal(f"unknown name `{path}.{name}`", hint, code="formula-name")


def size(trace: Trace, tensor: Any, axis: Any) -> Any:
    """`tensor.size(axis)`."""
    shape = attribute(trace, tensor, "shape")
    return shape if axis is None else subscript(trace, shape, [axis])


def subscript(trace: Trace, owner: Any, indexes: list[Any]) -> Any:
    """`owner[indexes]`."""
    if isinstance(owner, Shape | tuple) and len(indexes) == 1:
        return (_of_shape if isinstance(owner, Shape) else _of_tuple)(trace, owner, indexes[0])
    if isinstance(owner, Pieces):
        raise Refusal("the pieces of a `split` by one size can only be unpacked", "or give it a list of sizes")
    if isinstance(owner, Pairs):
        half = trace.literal(last_index(trace, owner.even, indexes, added=1))
        if half not in (0, 1, -1, -2):
            raise Refusal("the index of a pair must be 0 or 1")
        return pairs.unbind(trace, owner)[int(half)]
    index = last_index(trace, owner, indexes)
    if index is ...:
        return trace.alias(trace.tensor(owner), owner, is_view=True)
    if index is None:
        return columns.unsqueeze(trace, owner)
    return (columns.sliced if isinstance(index, slice) else columns.column)(trace, owner, index)


def last_index(trace: Trace, tensor: Any, indexes: list[Any], added: int = 0) -> Any:
    """Returns the index of the last dimension, or Ellipsis for the whole tensor. All others must be `...` or `:`.

    The indexed tensor has `added` more dimensions than `tensor`.
    """
    trace.need_general("index a tensor")
    trace.tensor(tensor)
    *before, last = indexes
    is_whole = last is ... or last == _WHOLE
    if any(index is None for index in before):
        raise Refusal("a formula can only add a last dimension", columns.ADD_DIMENSION)
    if not all(index is ... or index == _WHOLE for index in before) or not (before or is_whole):
        hint = "write `x[..., index]`, or `x[..., 0:1]` for a column that broadcasts; index any other before the call"
        raise Refusal("a formula can only index the last dimension", hint)
    if ... not in before and not is_whole:
        count = len(before) + (last is not None)
        message = f"this index needs a tensor of {count} dimension{'' if count == 1 else 's'}"
        if last is None:
            message += ", as a formula can only add a last dimension: add any other before the call"
        columns.require(trace, columns.rank(trace, tensor), "eq", count - added, message)
    return ... if is_whole else last


def _of_shape(trace: Trace, shape: Any, index: Any) -> Any:
    if trace.literal(index) == -1:
        return columns.width(trace, shape.tensor)
    if isinstance(index, slice) and index.step is None:
        if index.start is None and trace.literal(index.stop) == -1:
            return (Rows(shape.tensor),)
        if index.stop is None and trace.literal(index.start) == -1:
            return (columns.width(trace, shape.tensor),)
    raise Refusal("a formula knows only the size of the last dimension", "write `x.shape[-1]`", index)


def _of_tuple(trace: Trace, items: Any, index: Any) -> Any:
    if isinstance(index, slice) or any(isinstance(item, Rows) for item in items):
        raise wrong_kind(index, "the index of one item")
    place = trace.integer(index, "the index of a tuple")
    if not -len(items) <= place < len(items):
        raise Refusal(f"this tuple has {len(items)} items", about=index)
    return items[place]
