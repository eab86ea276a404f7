"""Dtypes, their limits, and casts."""

import sys
from typing import Any

from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Device, Dtype, Limits, Value, wrong_kind

# The name under `torch.` -> the at::ScalarType.
DTYPES = {
    "float16": "Half",
    "half": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float": "Float",
    "float64": "Double",
    "double": "Double",
    "bool": "Bool",
    "uint8": "Byte",
    "int8": "Char",
    "int16": "Short",
    "short": "Short",
    "int32": "Int",
    "int": "Int",
    "int64": "Long",
    "long": "Long",
    **{f"float8_{form}": f"Float8_{form}" for form in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
}
_FLOATS = {  # eps, max and tiny
    "Half": (2.0**-10, 65504.0, 2.0**-14),
    "BFloat16": (2.0**-7, (2 - 2.0**-7) * 2.0**127, 2.0**-126),
    "Float": (2.0**-23, (2 - 2.0**-23) * 2.0**127, 2.0**-126),
    "Double": (sys.float_info.epsilon, sys.float_info.max, sys.float_info.min),
    "Float8_e4m3fn": (0.125, 448.0, 2.0**-6),
    "Float8_e4m3fnuz": (0.125, 240.0, 2.0**-7),
    "Float8_e5m2": (0.25, 57344.0, 2.0**-14),
    "Float8_e5m2fnuz": (0.125, 57344.0, 2.0**-15),
}
_SIGNED_BITS = {"Char": 7, "Short": 15, "Int": 31, "Long": 63}
_INTEGERS = {"Byte": (0, 255), **{name: (-(2**bits), 2**bits - 1) for name, bits in _SIGNED_BITS.items()}}


def cast(trace: Trace, tensor: Any, dtype: Any, copy: Any = False) -> Value:
    """`tensor.to(dtype)`, where another tensor may stand for its dtype."""
    trace.need_general("cast")
    step = trace.tensor(tensor)
    if trace.is_tensor(dtype):
        dtype = Dtype(like=trace.tensor(dtype))
    if not isinstance(dtype, Dtype):
        raise wrong_kind(dtype, "a dtype", "write one such as `torch.float32` or `x.dtype`")
    if dtype.name == "Bool":
        step = trace.apply("ne", step, trace.graph.number(0))
    elif dtype.name:
        step = trace.apply("cast", step, text=dtype.name)
    elif dtype.like != step:
        step = trace.apply("cast_like", step, dtype.like)
    return trace.broadcast(step, [tensor]) if copy is True else trace.alias(step, tensor)


def to(trace: Trace, tensor: Any, settings: tuple[Any, ...], dtype: Any, device: Any, copy: Any) -> Value:
    """`tensor.to(...)`, whose `settings` by position are a device, a dtype, `non_blocking` and `copy`."""
    if settings and isinstance(settings[0], Device):
        settings = settings[1:]
    if len(settings) > 3 or (settings and dtype is not None):
        raise Refusal("`to` takes one dtype", "it is `to(dtype, non_blocking=False, copy=False)`")
    check_device(trace, device)
    dtype = settings[0] if settings else tensor if dtype is None else dtype
    return cast(trace, tensor, dtype, settings[2] if len(settings) == 3 else copy)


def check_device(trace: Trace, device: Any) -> None:
    if device is not None and not isinstance(device, Device):
        raise Refusal("a formula cannot move a tensor to another device", "move it before the call", device)


def are_same(trace: Trace, left: Dtype, right: Dtype) -> Value:
    """`left == right`, where one is the dtype of a tensor. No two dtypes share both `max` and `tiny`."""
    same = [trace.function("eq", _mark(trace, left, name), _mark(trace, right, name)) for name in ("max", "tiny")]
    return trace.function("and", *same)


def _mark(trace: Trace, dtype: Dtype, name: str) -> Value:
    """Returns the `max` or `tiny` of any dtype. As in the runtime, `tiny` is 0 unless the dtype is a floating one."""
    if not dtype.name or dtype.name in _FLOATS:
        return limit(trace, Limits(dtype, is_floating=True), name)
    return trace.constant(0 if name == "tiny" else 1 if dtype.name == "Bool" else _INTEGERS[dtype.name][1])


def with_dtype_of(trace: Trace, value: Any, like: Any) -> Value:
    """Returns a function's result in the dtype of its input. An elementwise formula has only one dtype."""
    step = trace.number(value)
    return trace.broadcast(
        step if trace.is_elementwise else trace.apply("cast_like", step, trace.tensor(like)), [value]
    )


def to_python(trace: Trace, value: Any, dtype: str) -> Value:
    """`int(value)` or `float(value)`, whose results have the `dtype` Long and Double."""
    if isinstance(value, str) and dtype == "Double":
        try:
            return trace.constant(float(value))
        except ValueError:
            raise Refusal(f"`{value[:40]}` is not a number", about=value) from None
    step, literal = trace.uniform(value), trace.literal(value)
    if literal is not None and abs(literal) < 2**63:
        return trace.constant(int(literal) if dtype == "Long" else float(literal))
    if trace.graph.is_elementwise:
        return Value(trace.apply("trunc", step) if dtype == "Long" else step)
    return Value(trace.apply("cast", step, text=dtype))


def is_floating(trace: Trace, tensor: Any) -> bool | Value:
    return trace.is_elementwise or Value(trace.apply("is_floating", trace.tensor(tensor)))


def limits(trace: Trace, dtype: Any, is_floating: bool) -> Limits:
    """`torch.finfo(dtype)` or `torch.iinfo(dtype)`."""
    if not isinstance(dtype, Dtype):
        raise wrong_kind(dtype, "a dtype")
    message = "`finfo` needs a floating dtype" if is_floating else "`iinfo` needs an integer dtype"
    if not dtype.name:
        floats = trace.apply("is_floating", dtype.like)
        trace.check(floats if is_floating else trace.apply("not", floats), message)
    elif dtype.name not in (_FLOATS if is_floating else _INTEGERS):
        raise Refusal(message, about=dtype)
    return Limits(dtype, is_floating)


def limit(trace: Trace, of: Limits, name: str) -> Value:
    """An attribute of `torch.finfo` or `torch.iinfo`."""
    name, known = name.replace("smallest_normal", "tiny"), ["min", "max", "eps", "tiny"][: 4 if of.is_floating else 2]
    if name not in known:
        raise Refusal(f"unknown limit `{name}`", f"the limits are {', '.join(known)}", code="formula-name")
    if not of.dtype.name:
        return Value(trace.apply("limit", of.dtype.like, text=name))
    if not of.is_floating:
        return trace.constant(_INTEGERS[of.dtype.name][known.index(name)])
    eps, largest, tiny = _FLOATS[of.dtype.name]
    return trace.constant((-largest, largest, eps, tiny)[known.index(name)])


def limit_of_tensor(trace: Trace, tensor: Any, name: str) -> Value:
    """Returns the `max` or `min` of a tensor's dtype, whether that is a floating one or not."""
    trace.need_general("use the limits of a dtype")
    return Value(trace.apply("limit", trace.tensor(tensor), text=name))
