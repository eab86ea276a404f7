"""Works out what a correct kernel may return: the value of each element in float64, and the error allowed in it.

No fixed tolerance serves, since a formula may cancel, jump or overflow at some points and be exact at others. So the
formula is also run in the precision that the kernel computes in, and several times with a random error of that
precision in each step. An element is allowed a few times the furthest that those runs stray from its value.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from schemac import ir
from schemac.build.verify.cases import Case
from schemac.build.verify.unfused import Unfused
from schemac.formulas.functions import FUNCTIONS

_TRIALS = 16  # runs with random errors, in pairs whose errors are opposite
_STEP_ERROR = 4  # the greatest random error in one step, in epsilons
_MARGIN = 4  # the allowed error, as a multiple of the greatest that was seen
_ROUNDED_ARITHMETIC = {"add", "sub", "mul", "div", "pow_by", "sqrt", "rsqrt"}
# These or their derivatives cancel internally, so their error scales with their operand and not with their result.
_CANCELLING = {"gelu", "gelu_tanh", "silu"}
_CPU = torch.device("cpu")


class Expected(NamedTuple):
    """The value and the allowed error of each element. The error is infinite where rounding can give any value."""

    value: Tensor
    allowed: Tensor

    def excess(self, actual: Tensor) -> Tensor:
        """Returns 0 for each element that is acceptable, and for the others the error over the allowed error."""
        low, high = (self.value - self.allowed).to(actual.dtype), (self.value + self.allowed).to(actual.dtype)
        is_acceptable = (low <= actual) & (actual <= high) | actual.isnan() & self.value.isnan() | self.allowed.isinf()
        allowed = self.allowed + _rounding_error(self.value, actual.dtype)
        ratio = ((actual - self.value).abs() / allowed).nan_to_num(nan=torch.inf, posinf=torch.inf)
        return torch.where(is_acceptable, 0, ratio.clamp(min=1))

    def summed_to(self, tensor: Tensor) -> "Expected":
        """Returns the gradient of a tensor that was broadcast. Each term may be rounded to its dtype before the sum."""
        if tensor.shape == self.value.shape:
            return self
        summing = _STEP_ERROR * _MARGIN * _rounding_error(self.value, _computed_in(tensor.dtype))
        allowed = self.allowed + _rounding_error(self.value, tensor.dtype) + summing
        overflows = self.value.isfinite() & (self.value.abs() + allowed).to(tensor.dtype).isinf()
        allowed = allowed.masked_fill(overflows, torch.inf)
        return Expected(self.value.sum_to_size(tensor.shape), allowed.sum_to_size(tensor.shape))


def expect(formula: ir.Formula, case: Case) -> tuple[list[Expected], dict[str, Expected]]:
    """Returns a formula's results, and the gradient of each tensor before any sum over broadcast dimensions."""
    precision = _computed_in(case.dtype)
    exact = [runs[0] for runs in _run(Unfused(formula, case.numbers, torch.float64, _CPU), case, torch.float64, 1)]
    eager = _run(Unfused(formula, case.numbers, precision, _CPU, compared_as=case.dtype), case, precision, 1)
    trials = _Noisy(formula, case.numbers, precision)
    noisy = _run(trials, case, torch.float64, _TRIALS)
    expected = [_from_samples(value, torch.cat(samples)) for value, *samples in zip(exact, eager, noisy, strict=True)]
    count = len(formula.results)
    # A derivative may be finite on both sides of a pole, and not for a kernel that lands on it.
    found = [
        Expected(value, allowed.masked_fill(trials.is_near_pole, torch.inf)) for value, allowed in expected[count:]
    ]
    return expected[:count], dict(zip(case.tensors, found, strict=True))


def gradients(results: Sequence[Tensor], grads: Sequence[Tensor], tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Returns the gradients of `tensors`, given those of `results`. A tensor that none reaches gets zeros."""
    used = [index for index, result in enumerate(results) if result.requires_grad]
    if not used:
        return [torch.zeros_like(tensor) for tensor in tensors]
    return torch.autograd.grad(
        [results[at] for at in used], tensors, [grads[at] for at in used], materialize_grads=True
    )


def _run(function: Unfused, case: Case, dtype: torch.dtype, runs: int) -> list[Tensor]:
    """Returns the results and then the gradients in float64, each with a first dimension that counts the runs."""

    def repeated(tensor: Tensor) -> Tensor:
        return tensor.detach().to(_CPU, dtype).expand(runs, *case.shape).clone()

    tensors = {name: repeated(tensor).requires_grad_() for name, tensor in case.tensors.items()}
    results = function(tensors)
    found = gradients(results, list(map(repeated, case.grads)), list(tensors.values()))
    return [tensor.detach().double() for tensor in (*results, *found)]


def _from_samples(value: Tensor, samples: Tensor) -> Expected:
    agrees = (samples == value) | samples.isnan() & value.isnan()
    errors = torch.where(agrees, 0, (samples - value).abs().nan_to_num(nan=torch.inf, posinf=torch.inf))
    return Expected(value, _MARGIN * errors.amax(0))


def _computed_in(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def _rounding_error(value: Tensor, dtype: torch.dtype) -> Tensor:
    """Returns a bound on the error of rounding each finite value to `dtype`."""
    limits = torch.finfo(dtype)
    return value.nan_to_num(0, 0, 0).abs().clamp(min=limits.tiny) * limits.eps


class _Noisy(Unfused):
    """Runs in float64, and adds to each inexact value and each gradient a random error as `precision` might.

    The first dimension of its tensors counts the trials. After a run, `is_near_pole` marks the elements for which some
    step was finite in only some of the trials.
    """

    def __init__(self, formula: ir.Formula, numbers: Mapping[str, float], precision: torch.dtype) -> None:
        super().__init__(formula, numbers, torch.float64, _CPU)
        self._limits, self._generator = torch.finfo(precision), torch.Generator().manual_seed(0)
        self.is_near_pole = torch.tensor(False)

    def apply(self, function: str, operands: Sequence[Any]) -> Tensor:
        result = self._with_errors(function, operands)
        if function in ("add", "sub"):  # a sum that is no greater than its own error may also be exactly zero
            data = result.data
            data[0].masked_fill_(data.abs().amin(0) < data.amax(0) - data.amin(0), 0)
        is_finite = result.isfinite()
        self.is_near_pole = self.is_near_pole | (is_finite.any(0) != is_finite.all(0))
        return result

    def _with_errors(self, function: str, operands: Sequence[Any]) -> Tensor:
        operands = list(map(self._with_noisy_gradient, operands))
        is_costly = FUNCTIONS[function].is_costly
        if is_costly and len(operands) == 1:  # a derivative such as `1 / (1 - x * x)` magnifies its own rounding
            operands = [self._disturbed(operands[0].clone())]
        result = super().apply(function, operands)
        if function == "tanh":  # its derivative rounds the square in `1 - result * result`, and then cancels
            finite = operands[0].nan_to_num(0, 0, 0)
            return torch.addcmul(self._disturbed(result), self._noise(result), finite - finite.detach())
        if function in _CANCELLING:
            return torch.addcmul(result, self._noise(result), operands[0].nan_to_num(0, 0, 0), value=_MARGIN)
        return self._disturbed(result) if is_costly or function in _ROUNDED_ARITHMETIC else result

    def _with_noisy_gradient(self, operand: Any) -> Any:
        if isinstance(operand, Tensor) and operand.requires_grad:
            operand = operand.clone()
            operand.register_hook(lambda grad: grad if grad is None else self._disturbed(grad.clone()))
        return operand

    def _disturbed(self, tensor: Tensor) -> Tensor:
        """Changes a tensor unseen by autograd, so that a derivative that reads the saved result sees the change."""
        data = tensor.data
        underflow = data.sign() * self._limits.tiny * self._noise(data).abs()
        data.mul_(1 + self._noise(data)).add_(underflow)
        return tensor

    def _noise(self, like: Tensor) -> Tensor:
        bound = _STEP_ERROR * self._limits.eps
        half = torch.empty_like(like[: _TRIALS // 2]).uniform_(-bound, bound, generator=self._generator)
        return torch.cat([half, -half])
