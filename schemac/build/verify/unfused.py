"""Evaluates a formula with one eager PyTorch operator for each step.

It shares no code with the generated kernels, and leaves the derivatives to autograd.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from schemac import ir
from schemac.formulas.functions import COMPARISONS

_INFIX: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", *COMPARISONS)},
    "div": operator.truediv,
}
# The functions that are not `torch.<name>`.
_RENAMED: dict[str, Callable[..., Tensor]] = {
    **_INFIX,
    **{name: getattr(functional, name) for name in ("gelu", "logsigmoid", "silu", "softplus")},
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "and": torch.logical_and,
    "or": torch.logical_or,
    "not": torch.logical_not,
    "max": torch.maximum,
    "min": torch.minimum,
    "clamp_by": torch.clamp,
    "pow_by": torch.pow,
}
_TAKE_PYTHON_NUMBERS = {*_INFIX, "clamp_by", "pow_by"}
_COMPARE_OPERANDS = {*COMPARISONS, "clamp", "clamp_by", "max", "min"}


def eager_function(name: str) -> Callable[..., Tensor]:
    """Returns the PyTorch operator that computes a function of formulas."""
    return _RENAMED.get(name) or getattr(torch, name)


class Unfused:
    """A formula with values for its number arguments, as a function from tensors of `dtype` to its results.

    The steps that depend on no tensor are computed here, in double, so that `torch.compile` sees them as constants.
    Eager PyTorch rounds a number before comparing it with a tensor. `compared_as` names the dtype to round it to, for
    tensors that were widened from that dtype.
    """

    def __init__(
        self,
        formula: ir.Formula,
        numbers: Mapping[str, float],
        dtype: torch.dtype,
        device: torch.device,
        compared_as: torch.dtype | None = None,
    ) -> None:
        self._dtype, self._device, self._compared_as = dtype, device, compared_as or dtype
        uniform = _uniform_values(formula, numbers)
        # Each step is its index, function, argument's name and operands. An operand is an index and a constant or None.
        self._steps = [
            (index, step.function, step.text, [(at, self._constant(uniform.get(at), step)) for at in step.operands])
            for index, step in enumerate(formula.steps)
            if not step.is_uniform
        ]
        self._constants = {index: uniform[index].to(device, dtype) for index in formula.results if index in uniform}
        self._results = formula.results

    def __call__(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        """Returns the results for tensors of one shape, which are given by name."""
        values = dict(self._constants)
        for index, function, name, operands in self._steps:
            if function == "argument":
                values[index] = tensors[name]
            else:
                values[index] = self.apply(function, [values[at] if given is None else given for at, given in operands])
        shape = next(iter(tensors.values())).shape
        return [
            values[index] if values[index].shape == shape else values[index].expand(shape) for index in self._results
        ]

    def apply(self, function: str, operands: Sequence[Any]) -> Tensor:
        """Computes one step."""
        return eager_function(function)(*operands)

    def _constant(self, value: Tensor | None, user: ir.Step) -> Tensor | float | None:
        """Returns a uniform value in the form in which the step `user` takes it."""
        if value is None:
            return None
        if value.dtype == torch.bool:
            return value.to(self._device)
        if user.function in _COMPARE_OPERANDS:
            value = value.to(self._compared_as)
        return value.item() if user.function in _TAKE_PYTHON_NUMBERS else value.to(self._device, self._dtype)


def _uniform_values(formula: ir.Formula, numbers: Mapping[str, float]) -> dict[int, Tensor]:
    """Returns the value of each step that depends on no tensor, by its index."""
    values: dict[int, Tensor] = {}
    for index, step in enumerate(formula.steps):
        if step.is_uniform and step.operands:
            values[index] = eager_function(step.function)(*[values[operand] for operand in step.operands])
        elif step.is_uniform:
            number = numbers[step.text] if step.function == "argument" else step.text
            values[index] = torch.tensor(float(number), dtype=torch.float64)
    return values
