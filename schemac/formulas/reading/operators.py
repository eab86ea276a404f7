"""The operators that a formula writes as symbols."""

import operator
from typing import Any

from schemac.formulas.functions import COMPARISONS
from schemac.formulas.reading import dtypes
from schemac.formulas.reading.branches import as_value, is_given, negated, truth
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Device, Dtype, Shape, Value

_ON_MASKS = {"bit_and": "and", "bit_or": "or", "invert": "not"}


def operate(trace: Trace, name: str, *operands: Any) -> Any:
    """Applies an operator as Python does. `and` and `or` are not here, as they evaluate only one operand at times."""
    if name == "not":
        return as_value(negated(trace, truth(trace, operands[0])))
    if name in ("is", "is_not"):
        if operands[1] is not None:
            raise Refusal("`is` can only compare with `None`", "write `==`", operands[1])
        given = is_given(trace, operands[0], trace.state)
        return as_value(negated(trace, given) if name == "is" else given)
    if name in COMPARISONS and (result := _compared(trace, name, *operands)) is not None:
        return result
    if name == "add" and all(isinstance(operand, tuple) for operand in operands):
        trace.spend(sum(map(len, operands)))
        return operands[0] + operands[1]
    if name == "bit_xor":
        if any(trace.literal(operand) is not None for operand in operands):
            raise Refusal("`^` is for bool tensors", "a power is `**`")
        masks = [trace.as_number(trace.condition(operand)) for operand in operands]
        return trace.broadcast(trace.apply("ne", *masks), operands)
    return trace.function(_ON_MASKS.get(name, name), *operands)


def operate_elementwise(trace: Trace, name: str, *operands: Any) -> Any:
    """Applies an operator of an elementwise formula, in which `and`, `or` and `not` work on tensors."""
    if name in ("is", "is_not"):
        trace.need_general("have optional values")
    if name in ("and", "or", "not") or name in COMPARISONS:
        return trace.function(name, *operands)
    return operate(trace, name, *operands)


def _compared(trace: Trace, name: str, left: Any, right: Any) -> bool | Value | None:
    """Returns the result of a comparison, or None if it is one of tensors or numbers that a call must compute."""
    numbers = trace.literal(left), trace.literal(right)
    if None not in numbers:
        return bool(getattr(operator, name)(*numbers))
    if isinstance(left, Shape) or isinstance(right, Shape):
        raise Refusal("a formula cannot compare whole shapes", "it can compare `x.shape[-1]` and `x.ndim`")
    if isinstance(left, Device) or isinstance(right, Device):
        raise Refusal("a formula is the same on every device", "compare devices before the call")
    if name in ("eq", "ne") and isinstance(left, Dtype) and isinstance(right, Dtype) and not (left.name and right.name):
        are_same = dtypes.are_same(trace, left, right)
        return are_same if name == "eq" else trace.function("not", are_same)
    is_setting = any(isinstance(side, str | Dtype) for side in (left, right))
    if name in ("eq", "ne") and is_setting and not (trace.is_tensor(left) or trace.is_tensor(right)):
        return (not isinstance(left, Value) and left == right) == (name == "eq")
    return None
