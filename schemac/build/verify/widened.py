"""Repeats an unfused call in a wider dtype, as a kernel computes it: only casts round to a narrow one."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor

from schemac import ir
from schemac.build.verify.unfused import Unfused, apply_function, apply_structure, common_shape
from schemac.formulas.functions import COMPARISONS, FUNCTIONS
from schemac.formulas.schedule.data import CASTS

_COMPARE_OPERANDS = {*COMPARISONS, "clamp", "clamp_by", "max", "min"}


class Widened:
    """Computes several runs of a call at once, with all floating values in `dtype`.

    All its tensors have one rank. Their first dimension counts the runs, and their last has the columns, or has size 1.
    With `rounds_numbers`, a number is rounded to the dtype of a tensor that it is compared with, as in eager PyTorch.
    With `drops_zeros`, a gradient of zero stays zero where a derivative is not finite.
    """

    def __init__(
        self,
        call: Unfused,
        dtype: torch.dtype,
        runs: int = 1,
        *,
        rounds_numbers: bool = False,
        drops_zeros: bool = False,
    ) -> None:
        self._call, self._steps, self._dtype, self._runs = call, call.formula.steps, dtype, runs
        self._rounds_numbers, self._drops_zeros = rounds_numbers, drops_zeros
        tensors = [value for value in (*call.values.values(), *call.results) if isinstance(value, Tensor)]
        self._rank = 1 + max(tensor.dim() for tensor in tensors)

    def repeated(self, tensor: Tensor) -> Tensor:
        """Returns a copy of a tensor for each run."""
        tensor = tensor.detach().to(self._dtype if tensor.is_floating_point() else tensor.dtype)
        return tensor.expand(self._runs, *tensor.shape).clone()

    def __call__(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        """Returns the results of each run, for tensors that `repeated` has made."""
        values = dict(self._call.values)
        for index in self._call.values:
            step = self._steps[index]
            if step.function == "argument" and not step.is_uniform:
                values[index] = self.padded(tensors[step.text], step.is_per_row)
            elif not step.is_uniform:
                values[index] = self._compute(index, [values[at] for at in self._call.operands(index)])
        results = zip(self._call.formula.results, self._call.results, strict=True)
        return [self._shaped(values[index], like) for index, like in results]

    def padded(self, tensor: Tensor, is_per_row: bool = False) -> Tensor:
        shape = (*tensor.shape[1:], 1) if is_per_row else tuple(tensor.shape[1:])
        return tensor.reshape(self._runs, *[1] * (self._rank - len(shape)), *shape)

    def apply(self, step: ir.Step, operands: Sequence[Any]) -> Tensor:
        """Computes a step other than a cast."""
        if step.function not in FUNCTIONS:
            return cast(Tensor, apply_structure(step, *operands))
        operands = broadcast(operands)
        result: Tensor = apply_function(step.function, operands)
        if self._drops_zeros and result.requires_grad and step.function != "as_number":
            _drop_zeros(result, operands)
        return result

    def _compute(self, index: int, operands: Sequence[Any]) -> Any:
        step, eager = self._steps[index], self._call.values[index]
        if step.function in ("choose", "require"):
            return operands[1]
        if step.function in ("squeeze", "unsqueeze"):
            return operands[0]
        if step.function in CASTS:
            return self._cast(index, *operands)
        if self._rounds_numbers and step.function in _COMPARE_OPERANDS:
            operands = self._with_rounded_numbers(step, operands)
        if eager.is_floating_point():
            kept = {"gather": [1], "where": [0], "as_number": [0], "slice": [1, 2], "pow_by": [1], "clamp_by": [1, 2]}
            places = kept.get(step.function, [])
            operands = [value if at in places else self._floating(value) for at, value in enumerate(operands)]
            return self.apply(step, operands).to(self._dtype)
        # A 0-d integer takes the dtype of its other operand, which it no longer does once it has a dimension.
        return self.apply(step, operands).to(eager.dtype)

    def _cast(self, index: int, value: Any, *like: Tensor) -> Tensor:
        """The gradient passes a floating cast as it is."""
        source, target = self._call.values[self._steps[index].operands[0]], self._call.values[index].dtype
        wide = self._floating(value) if target.is_floating_point else torch.as_tensor(value).to(target)
        if target.is_floating_point and getattr(source, "dtype", None) != target:
            wide = wide.clone()
            wide.data.copy_(wide.data.to(target))
        return wide.expand(like[0].shape) if self._steps[index].function == "assign" else wide

    def _floating(self, value: Any) -> Tensor:
        return torch.as_tensor(value, dtype=self._dtype)

    def _with_rounded_numbers(self, step: ir.Step, operands: Sequence[Any]) -> list[Any]:
        eager = [self._call.values[at] for at in step.operands]
        dtype = next(value.dtype for value in eager if isinstance(value, Tensor))
        return [
            torch.tensor(value, dtype=torch.float64).to(dtype).item()
            if dtype.is_floating_point and not isinstance(value, Tensor)
            else value
            for value in operands
        ]

    def _shaped(self, value: Any, like: Tensor) -> Tensor:
        if self._call.formula.is_elementwise:
            value = self._floating(value).expand(self._runs, *[1] * (self._rank - like.dim()), *like.shape)
        result: Tensor = value.reshape(self._runs, *like.shape)
        return result


def broadcast(operands: Sequence[Any]) -> list[Any]:
    """Returns copies of the tensors among some operands in one shape, so that hooks see the terms of a gradient."""
    shape = common_shape(operands)
    return [value.expand(shape).clone() if isinstance(value, Tensor) else value for value in operands]


def _drop_zeros(result: Tensor, operands: Sequence[Any]) -> None:
    """Makes the gradients of a step's operands zero wherever that of its result is."""
    is_zero = torch.zeros(result.shape, dtype=torch.bool)

    def note(grad: Tensor | None) -> None:
        is_zero.copy_(grad is None or grad == 0)  # type: ignore[arg-type]

    result.register_hook(note)  # type: ignore[no-untyped-call]
    for operand in operands:
        if getattr(operand, "requires_grad", False):
            operand.register_hook(lambda grad: grad if grad is None else grad.masked_fill(is_zero, 0))
