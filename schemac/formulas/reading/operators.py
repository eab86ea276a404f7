"""The operators that a formula writes as symbols."""

import operator
from typing import Any

from schemac.formulas.functions import COMPARISONS
from schemac.formulas.reading.branches import as_value, is_given, negated, truth
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import Dtype, Value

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
    if name in COMPARISONS and (result := _compared_now(trace, name, *operands)) is not None:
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


def _compared_now(trace: Trace, name: str, left: Any, right: Any) -> bool | None:
    """Returns the result of a comparison, or None unless it is known at compile time."""
    numbers = trace.literal(left), trace.literal(right)
    if None not in numbers:
        return bool(getattr(operator, name)(*numbers))
    if any(isinstance(side, Dtype) and not side.name for side in (left, right)):
        raise Refusal("a formula cannot compare the dtype of a tensor", "it can ask `x.is_floating_point()`")
    is_setting = any(isinstance(side, str | Dtype) for side in (left, right))
    if name in ("eq", "ne") and is_setting and not (trace.is_tensor(left) or trace.is_tensor(right)):
        return (not isinstance(left, Value) and left == right) == (name == "eq")
    return None
