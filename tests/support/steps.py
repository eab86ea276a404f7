"""Runs the steps of a formula on eager tensors, one PyTorch operator for each, to test what the reader makes."""

import math
import operator
from functools import cache

import torch
import torch.nn.functional as F

from schemac.formulas.graph import read_number
from schemac.formulas.reading.dtypes import DTYPES

_DTYPES = {scalar_type: getattr(torch, name) for name, scalar_type in DTYPES.items()}
_OPERATORS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "lt", "le", "gt", "ge", "eq", "ne")},
    "div": operator.truediv,
    "remainder": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "pow": operator.pow,
    "pow_by": operator.pow,
}


def _tensor(value, like):
    return value if torch.is_tensor(value) else torch.tensor(value, dtype=torch.result_type(like, value))


def _on_numbers(name, *values):
    special = {"not": operator.not_, "abs": abs, "max": max, "min": min, "floor_divide": operator.floordiv}
    special["where"] = lambda condition, if_true, if_false: if_true if condition else if_false
    return (special.get(name) or getattr(math, name))(*values)


def _on_tensors(name, x, *rest):
    match name:
        case "max" | "min":
            return getattr(torch, f"{name}imum")(_tensor(x, *rest), _tensor(*rest, x))
        case "clamp":
            return x.clamp(*[_tensor(bound, x) for bound in rest])
        case "where":
            return torch.where(torch.as_tensor(x), *rest)
        case "floor_divide":
            quotient = (x // rest[0]).detach()
            return quotient.requires_grad_(quotient.is_floating_point())
        case "gelu_tanh":
            return F.gelu(x, approximate="tanh")
    name = {"not": "logical_not", "clamp_by": "clamp"}.get(name, name)
    return (getattr(torch, name, None) or getattr(F, name))(x, *rest)


def _apply(step, x, *rest):
    match name := step.function:
        case "as_number" | "as_column":
            return x
        case "as_condition":
            assert torch.as_tensor(x).dtype == torch.bool, "expected a bool tensor"
            return x
        case "width" | "rank" | "is_floating":
            return x.shape[-1] if name == "width" else x.dim() if name == "rank" else x.is_floating_point()
        case "limit" if step.text == "tiny" and not x.is_floating_point():
            return 0
        case "limit" if x.dtype == torch.bool:
            return int(step.text == "max")
        case "limit":
            return getattr((torch.finfo if x.is_floating_point() else torch.iinfo)(x.dtype), step.text)
        case "cast":
            return x.to(_DTYPES[step.text]) if torch.is_tensor(x) else {"Long": int, "Double": float}[step.text](x)
        case "cast_like":
            return x.to(rest[0].dtype)
        case "assign":
            return torch.empty_like(rest[0]).copy_(x)
        case "sum" | "amax" | "amin":
            return getattr(x, name)(-1, keepdim=True)
        case "only" | "squeeze":
            assert x.shape[-1] == 1, "expected one column"
            return x if name == "only" else x.squeeze(-1)
        case "unsqueeze":
            return x.unsqueeze(-1)
        case "gather":
            return x.gather(-1, *rest)
        case "slice":
            return x[..., rest[0] : rest[1] : int(step.text)]
        case "cat":
            return torch.cat((x, *rest), -1)
        case "interleave":
            return torch.stack((x, *rest), -1).flatten(-2)
    if name in _OPERATORS:
        return _OPERATORS[name](x, *rest)
    return (_on_numbers if step.is_uniform else _on_tensors)(name, x, *rest)


def run(formula, arguments):
    """Returns the results of a formula for the arguments in a dict. It evaluates only the branches that it takes."""

    @cache
    def value(index):
        step = formula.steps[index]
        match step.function:
            case "argument":
                return arguments[step.text]
            case "number":
                return read_number(step.text)
            case "present":
                return arguments[step.text] is not None
            case "choose":
                return value(step.operands[1 if value(step.operands[0]) else 2])
            case "require":
                assert value(step.operands[1]), step.text
                return value(step.operands[0])
        return _apply(step, *map(value, step.operands))

    return [value(result) for result in formula.results]
