"""The table of the functions that are written in Python: the signature -> a function of a trace and the arguments.

The reader checks the parameter `dim`, and does not pass it on.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.reading import access, columns, dtypes, pairs, updates
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Value

_PARAMETERS = {"pow": "input, exponent", "where": "condition, input, other", "atan2": "input, other"}


def _plain(name: str) -> Callable[..., Value]:
    return lambda trace, *operands: trace.function(name, *operands)


def _gelu(trace: Trace, value: Any, approximate: Any) -> Value:
    if approximate not in ("none", "tanh"):
        hint = 'it takes one of `approximate="none"`, `approximate="tanh"`'
        raise Refusal("`gelu` cannot take this `approximate`", hint, approximate, "formula-name")
    return trace.function("gelu" if approximate == "none" else "gelu_tanh", value)


def _extreme(trace: Trace, first: Any, second: Any, others: tuple[Any, ...], name: str) -> Any:
    return reduce(partial(trace.function, name), others, trace.function(name, first, second))


def _times(trace: Trace, factor: Any, value: Any) -> Any:
    """Multiplies by a number, unless that is a literal 1."""
    return value if trace.literal(factor) == 1 else trace.function("mul", factor, value)


def _only_size(trace: Trace, shape: Any) -> Any:
    sizes = pairs.sizes_of(trace, shape)
    if len(sizes) != 1:
        raise Refusal("a formula normalizes only the last dimension", "write `x.shape[-1:]`", shape)
    return sizes[0]


def _detach(trace: Trace, value: Any) -> Value:
    step = trace.apply("detach", trace.number(value))
    return trace.alias(step, value, is_view=True) if trace.is_tensor(value) else Value(step)


def _contiguous(trace: Trace, tensor: Any) -> Value:
    trace.tensor(tensor)
    return trace.alias(trace.read(tensor), tensor) if trace.is_tensor(tensor) else Value(trace.read(tensor))


PRIMITIVES: dict[str, Callable[..., Any]] = {
    **{
        f"{name}({_PARAMETERS.get(name, 'input')})": _plain(name)
        for name, function in FUNCTIONS.items()
        if function.is_public and name not in ("clamp", "detach", "gelu", "max", "min", "relu", "silu", "softplus")
    },
    "gelu(input, *, approximate='none')": _gelu,
    "max(input, other, *others)": partial(_extreme, name="max"),
    "min(input, other, *others)": partial(_extreme, name="min"),
    "detach(input)": _detach,
    "clone(input)": lambda trace, tensor: trace.broadcast(trace.read(tensor), [tensor]),
    "contiguous(input)": _contiguous,
    "copy_(input, src, non_blocking=False)": lambda trace, tensor, source, _: updates.copy(trace, tensor, source),
    "to(input, *settings, dtype=None, device=None, non_blocking=False, copy=False)": (
        lambda trace, tensor, dtype, device, _, copy, rest: dtypes.to(trace, tensor, rest, dtype, device, copy)
    ),
    "int(x)": partial(dtypes.to_python, dtype="Long"),
    "float(x)": partial(dtypes.to_python, dtype="Double"),
    "finfo(type)": partial(dtypes.limits, is_floating=True),
    "iinfo(type)": partial(dtypes.limits, is_floating=False),
    "is_floating_point(input)": dtypes.is_floating,
    "dim(input)": columns.rank,
    "size(input, axis=None)": access.size,
    "gather(input, dim, index)": columns.gather,
    "squeeze(input, dim=None)": columns.squeeze,
    "unsqueeze(input, axis)": columns.unsqueeze_at,
    "chunk(input, chunks, dim=0)": columns.chunk,
    "split(tensor, split_size_or_sections, dim=0)": columns.split,
    "Tensor.split(input, split_size, dim=0)": columns.split,
    "cat(tensors, dim=0)": columns.cat,
    "stack(tensors, dim=0)": pairs.stack,
    "unflatten(input, dim, sizes)": pairs.unflatten,
    "unbind(input, dim=0)": pairs.unbind,
    "flatten(input, start_dim=0, end_dim=-1)": pairs.flatten,
    "reshape(input, *shape)": pairs.reshape,
    "repeat_interleave(input, repeats, dim=None)": pairs.repeat_interleave,
    # Only the bodies of composites can call these.
    **{f"_{name}(input)": partial(columns.reduced, function=name) for name in ("sum", "amax", "amin")},
    "_peak(input)": partial(columns.reduced, function="amax", text="or -inf"),
    "_count(input)": partial(columns.width, text="or 1"),
    "_drop(input, keepdim)": columns.drop_dim,
    "_clamp(input, min, max)": _plain("clamp"),
    "_times(factor, input)": _times,
    "_like(input, like)": dtypes.with_dtype_of,
    "_filled(like, value)": updates.filled,
    "_limit(input, name)": dtypes.limit_of_tensor,
    "_check_device(device)": dtypes.check_device,
    "_is_tensor(input)": Trace.is_tensor,
    "_only_size(shape)": _only_size,
}
