"""Evaluates a formula with one eager PyTorch operator for each step.

It shares no code with the generated kernels or their runtime. Eager PyTorch decides all shapes and dtypes, and autograd
finds the derivatives.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from schemac import ir
from schemac.formulas.functions import COMPARISONS, FUNCTIONS
from schemac.formulas.graph import read_number
from schemac.formulas.reading.dtypes import DTYPES

_DTYPES = {scalar_type: getattr(torch, name) for name, scalar_type in DTYPES.items()}
# The functions that take a Python number in the place of a tensor, and keep integers exact.
_OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "pow", *COMPARISONS)},
    "div": operator.truediv,
    "remainder": operator.mod,
    "floor_divide": operator.floordiv,
    "pow_by": operator.pow,
    "and": operator.and_,
    "or": operator.or_,
}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **_OPERATORS,
    **dict.fromkeys(("ceil", "floor", "round", "trunc", "detach", "as_number"), lambda number: number),
    "max": max,
    "min": min,
    "clamp": lambda number, low, high: min(max(number, low), high),
    "not": operator.not_,
    "as_condition": bool,
}


class Refused(ValueError):
    """A formula does not accept some arguments. `progress` is the number of steps that it could compute."""

    def __init__(self, message: str, progress: int) -> None:
        super().__init__(message)
        self.progress = progress


def _require(holds: Any, message: str) -> None:
    if not holds:
        raise ValueError(message)


def _as_condition(mask: Any) -> Any:
    _require(torch.as_tensor(mask).dtype == torch.bool, "expected a bool tensor")
    return mask


def _floor_divide(x: Any, y: Any) -> Any:
    """PyTorch's own has no derivative."""
    return torch.div(x, y, rounding_mode="floor")


# The functions that are not `torch.<name>`.
_RENAMED: dict[str, Callable[..., Any]] = {
    **_OPERATORS,
    **{name: getattr(functional, name) for name in ("gelu", "logsigmoid", "silu", "softplus")},
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "floor_divide": _floor_divide,
    "not": torch.logical_not,
    "max": torch.maximum,
    "min": torch.minimum,
    "clamp_by": torch.clamp,
    "as_number": lambda condition: condition,
    "as_condition": _as_condition,
}
_NEED_TENSORS = frozenset({"max", "min", "clamp", "atan2"})


def eager_function(name: str) -> Callable[..., Any]:
    """Returns the PyTorch operator that computes a function of formulas."""
    return _RENAMED.get(name) or getattr(torch, name)


def common_shape(values: Sequence[Any]) -> torch.Size:
    """Returns the shape to which the tensors among some values broadcast."""
    shapes = [value.shape for value in values if isinstance(value, Tensor)]
    return torch.Size(torch.broadcast_shapes(*shapes))  # type: ignore[no-untyped-call]


def apply_function(name: str, operands: Sequence[Any]) -> Any:
    """Applies a function of single elements to tensors and numbers, of which one at least is a tensor."""
    like = next(operand for operand in operands if isinstance(operand, Tensor))

    def tensor(value: Any) -> Tensor:
        if isinstance(value, Tensor):
            return value
        exact = torch.float64 if isinstance(value, float) else torch.int64  # so that a large number may overflow
        return like.new_full((), value, dtype=exact).to(torch.result_type(like, value))

    if name == "where" and not isinstance(operands[0], Tensor):
        return torch.where(like.new_full((), operands[0], dtype=torch.bool), *operands[1:])
    return eager_function(name)(*(map(tensor, operands) if name in _NEED_TENSORS else operands))


def apply_structure(step: ir.Step, x: Any, *others: Any) -> Any:
    """Computes a step that concerns rows, shapes or dtypes."""
    match step.function:
        case "cast":
            return x.to(_DTYPES[step.text])
        case "cast_like":
            return x.to(others[0].dtype)
        case "assign":
            _require(not isinstance(x, Tensor) or x.dim() <= others[0].dim(), "too many dimensions to write")
            return torch.empty_like(others[0]).copy_(x)
        case "amax" if step.text and x.shape[-1:] == (0,):
            return x.sum(-1, keepdim=True) - torch.inf
        case "sum" | "amax" | "amin":
            return getattr(x, step.function)(-1, keepdim=True)
        case "only" | "squeeze":
            _require(x.shape[-1:] in ((), (1,)), "expected one column")
            return x if step.function == "only" else x.squeeze(-1)
        case "unsqueeze":
            return x.unsqueeze(-1)
        case "gather":
            _require(x.dim() and others[0].shape == (*x.shape[:-1], 1), "expected one index for each row")
            return x.gather(-1, *others)
        case "slice":
            return x[..., others[0] : others[1] : int(step.text)]
        case "cat":
            _require(x.shape[:-1] == others[0].shape[:-1], "tensors that are joined need the same rows")
            return torch.cat((x, *others), -1)
        case "interleave":
            return torch.stack((x, *others), -1).flatten(-2)
    return x


def _number(step: ir.Step, x: Any, *others: Any) -> Any:
    """Computes a step that depends on no element of a tensor."""
    match step.function:
        case "width":
            return 1 if step.text and not x.dim() else x.shape[-1]
        case "rank":
            return x.dim()
        case "is_floating":
            return x.is_floating_point()
        case "limit" if step.text == "tiny" and not x.is_floating_point():
            return 0
        case "limit" if x.dtype == torch.bool:
            return int(step.text == "max")
        case "limit":
            return getattr((torch.finfo if x.is_floating_point() else torch.iinfo)(x.dtype), step.text)
        case "cast":
            return int(x) if step.text == "Long" else float(x)
        case "where":
            return others[0] if x else others[1]
    numbers = (x, *others)
    divides_by_zero = step.function in ("div", "pow", "remainder", "floor_divide") and 0 in numbers
    if step.function in _ON_INTEGERS and all(isinstance(number, int) for number in numbers) and not divides_by_zero:
        return _ON_INTEGERS[step.function](*numbers)
    # Outside of a function's domain, Python raises where a formula gives NaN.
    return eager_function(step.function)(*[torch.tensor(number, dtype=torch.float64) for number in numbers]).item()


class Unfused:
    """One call of a formula, for the arguments in a dict. Raises Refused if the formula does not accept them.

    `values` has the value of each step that the call needs, in order. It takes only one branch of an `if`.
    """

    def __init__(self, formula: ir.Formula, arguments: Mapping[str, Any]) -> None:
        self.formula, self._arguments = formula, arguments
        self.values: dict[int, Any] = {}
        waiting = list(formula.results)
        while waiting:
            if missing := [at for at in self.operands(waiting[-1]) if at not in self.values]:
                waiting.append(missing[0])
            elif (index := waiting.pop()) not in self.values:
                try:
                    self.values[index] = self._compute(index)
                except (ValueError, RuntimeError, IndexError, TypeError, OverflowError) as error:
                    raise Refused(str(error).partition("\n")[0], len(self.values)) from error
        self.results = [self._whole(self.values[index]) for index in formula.results]

    def operands(self, index: int) -> Sequence[int]:
        """Returns the steps that a step needs. A condition comes first, and then the value that it allows."""
        step = self.formula.steps[index]
        if step.function == "require":
            value, condition = step.operands
            return (condition, value) if self.values.get(condition) else (condition,)
        if step.function != "choose":
            return step.operands
        condition, if_true, if_false = step.operands
        return (
            (condition, if_true if self.values[condition] else if_false) if condition in self.values else (condition,)
        )

    def again(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        """Returns the results for other tensors of the same shapes and dtypes. Unlike the call, this can be traced."""
        values = dict(self.values)
        for index in self.values:
            step = self.formula.steps[index]
            if not step.is_uniform:
                operands = [values[at] for at in self.operands(index)]
                values[index] = tensors[step.text] if step.function == "argument" else self._apply(step, operands)
        return [self._whole(values[index]) for index in self.formula.results]

    def _compute(self, index: int) -> Any:
        step = self.formula.steps[index]
        match step.function:
            case "argument":
                _require(self._arguments[step.text] is not None, f"`{step.text}` is None")
                return self._arguments[step.text]
            case "number":
                return read_number(step.text)
            case "require":
                _require(self.values[step.operands[1]], step.text)
            case "present":
                return self._arguments[step.text] is not None
        return self._apply(step, [self.values[at] for at in self.operands(index)])

    def _apply(self, step: ir.Step, operands: Sequence[Any]) -> Any:
        if step.function in ("choose", "require"):
            return operands[1]
        if step.is_uniform:
            return _number(step, *operands)
        if step.function not in FUNCTIONS:
            return apply_structure(step, *operands)
        if self.formula.is_elementwise and step.function in ("as_number", "where"):  # these may read no floating tensor
            return apply_function(step.function, operands).to(self._tensors[0].dtype)
        return apply_function(step.function, operands)

    def _whole(self, result: Any) -> Any:
        """All results of an elementwise formula have one shape, even those that are computed from numbers alone."""
        if not self.formula.is_elementwise:
            return result
        shape = common_shape(self._tensors)
        return (result if isinstance(result, Tensor) else self._tensors[0].new_full((), result)).expand(shape)

    @property
    def _tensors(self) -> list[Tensor]:
        return [value for value in self._arguments.values() if isinstance(value, Tensor)]
