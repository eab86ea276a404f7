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
from schemac.build.verify.unfused import Unfused, common_shape
from schemac.build.verify.widened import Widened, broadcast
from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.schedule import is_pointwise

_TRIALS = 16  # runs with random errors, in pairs whose errors are opposite
_STEP_ERROR = 4  # the greatest random error in one step, in epsilons
_MARGIN = 4  # the allowed error, as a multiple of the greatest that was seen
_ROUNDED_ARITHMETIC = {"add", "sub", "mul", "div", "pow_by", "sqrt", "rsqrt"}
# These or their derivatives cancel internally, so their error scales with their operand and not with their result.
_CANCELLING = {"gelu", "gelu_tanh", "silu"}


class Expected(NamedTuple):
    """The value and the allowed error of each element. The error is infinite where rounding can give any value."""

    dtype: torch.dtype
    value: Tensor
    allowed: Tensor
    may_be_nan: Tensor

    def excess(self, actual: Tensor) -> Tensor:
        """Returns 0 for each element that is acceptable, and for the others the error over the allowed error."""
        stored = self.dtype if self.dtype.is_floating_point and self.dtype.itemsize > 1 else torch.float64
        low, high = (self.value - self.allowed).to(stored), (self.value + self.allowed).to(stored)
        actual = actual.double()
        is_acceptable = (low <= actual) & (actual <= high) | actual.isnan() & self.may_be_nan | self.allowed.isinf()
        limits = torch.finfo(stored)
        rounding = self.value.nan_to_num(0, 0, 0).abs().clamp(min=limits.tiny) * limits.eps
        ratio = ((actual - self.value).abs() / (self.allowed + rounding)).nan_to_num(nan=torch.inf, posinf=torch.inf)
        return torch.where(is_acceptable, 0, ratio.clamp(min=1))


def expect(formula: ir.Formula, case: Case) -> tuple[list[Expected], dict[str, Expected]]:
    """Returns a formula's results, and the gradient of each tensor that can have one."""
    case = case.with_tensors(lambda tensor: tensor.detach().cpu())
    call = Unfused(formula, case.arguments)
    precision = _precision(call)
    # The branch that `where` does not take adds nothing to a gradient. Autograd gives it zeros, and cannot tell those
    # from others. So where a zero meets a derivative that is not finite, both the NaN and the sum without it are right.
    has_where = any(formula.steps[index].function == "where" for index in call.values)
    exact = _run(Widened(call, torch.float64, drops_zeros=has_where), case)
    plain = _run(Widened(call, torch.float64), case) if has_where else exact
    eager = _run(Widened(call, precision, rounds_numbers=True, drops_zeros=has_where), case)
    trials = _Noisy(call, precision, drops_zeros=has_where)
    samples = map(torch.cat, zip(eager, _run(trials, case), strict=True))
    likes = [*call.results, *[case.tensors[name] for name in case.differentiable]]
    expected = [
        Expected(like.dtype, value[0], _allowed(value[0], others), (value.isnan() | unshielded.isnan())[0])
        for like, value, unshielded, others in zip(likes, exact, plain, samples, strict=True)
    ]
    count = len(formula.results)
    # A derivative may be finite on both sides of a pole, and not for a kernel that lands on it.
    return expected[:count], {
        name: found._replace(allowed=found.allowed.masked_fill(trials.near_poles(name, found.value), torch.inf))
        for name, found in zip(case.differentiable, expected[count:], strict=True)
    }


def gradients(results: Sequence[Tensor], grads: Sequence[Tensor], tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Returns the gradients of `tensors`, given those of `results`. A tensor that none reaches gets zeros."""
    used = [index for index, result in enumerate(results) if result.requires_grad]
    if not (used and tensors):
        return [torch.zeros_like(tensor) for tensor in tensors]
    return torch.autograd.grad(
        [results[at] for at in used], tensors, [grads[at] for at in used], materialize_grads=True
    )


def _precision(call: Unfused) -> torch.dtype:
    """Returns the least precise dtype that a kernel may compute a step in."""
    dtypes = {value.dtype for value in (*call.values.values(), *call.results) if isinstance(value, Tensor)}
    return torch.float64 if {dtype for dtype in dtypes if dtype.is_floating_point} == {torch.float64} else torch.float32


def _run(function: Widened, case: Case) -> list[Tensor]:
    """Returns the results and then the gradients in float64, each with a first dimension that counts the runs."""
    tensors = {name: function.repeated(tensor) for name, tensor in case.tensors.items()}
    leaves = [tensors[name].requires_grad_() for name in case.differentiable]
    results = function(tensors)
    found = gradients(results, list(map(function.repeated, case.grads)), leaves)
    return [tensor.detach().double() for tensor in (*results, *found)]


def _allowed(value: Tensor, samples: Tensor) -> Tensor:
    agrees = (samples == value) | samples.isnan() & value.isnan()
    errors = torch.where(agrees, 0, (samples - value).abs().nan_to_num(nan=torch.inf, posinf=torch.inf))
    return _MARGIN * errors.amax(0)


class _Noisy(Widened):
    """Runs in float64, and adds to each inexact value and each gradient a random error as `precision` might."""

    def __init__(self, call: Unfused, precision: torch.dtype, drops_zeros: bool) -> None:
        super().__init__(call, torch.float64, _TRIALS, drops_zeros=drops_zeros)
        self._limits, self._generator = torch.finfo(precision), torch.Generator().manual_seed(0)
        self._is_pointwise, self._is_near_pole = is_pointwise(call.formula), torch.tensor(False)

    def __call__(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        return list(map(self._with_noisy_gradient, super().__call__(tensors)))

    def near_poles(self, name: str, like: Tensor) -> Tensor:
        """Marks the elements of an argument for which some step was finite in only some of the trials."""
        is_per_row = any(step.function == "argument" and step.text == name and step.is_per_row for step in self._steps)
        own = self.padded(self.repeated(like), is_per_row)[0]
        marks = self._is_near_pole.expand(common_shape([self._is_near_pole, own]))
        return marks.sum_to_size(own.shape).bool().reshape(like.shape)

    def apply(self, step: ir.Step, operands: Sequence[Any]) -> Tensor:
        if step.function not in FUNCTIONS:
            result = super().apply(step, list(map(self._with_noisy_gradient, operands)))
            if step.function == "sum" and result.is_floating_point():  # its error scales with its terms
                size = operands[0].detach().nan_to_num(0, 0, 0).abs().sum(-1, keepdim=True)
                return torch.addcmul(result, self._noise(result), size)
            return result
        result = self._with_errors(step, operands)
        if step.function in ("add", "sub") and result.is_floating_point():
            data = result.data  # a sum that is no greater than its own error may also be exactly zero
            data[0].masked_fill_(data.abs().amin(0) < data.amax(0) - data.amin(0), 0)
        is_finite = result.isfinite()
        is_near_pole = is_finite.any(0) != is_finite.all(0)
        self._is_near_pole = self._is_near_pole | (is_near_pole if self._is_pointwise else is_near_pole.any(-1, True))
        return result

    def _with_errors(self, step: ir.Step, operands: Sequence[Any]) -> Tensor:
        function = step.function
        if len({operand.shape for operand in operands if isinstance(operand, Tensor)}) > 1:
            operands = broadcast(list(map(self._with_noisy_gradient, operands)))  # a sum errs, and so do its terms
        operands = list(map(self._with_noisy_gradient, operands))
        is_costly = FUNCTIONS[function].is_costly
        if is_costly and len(operands) == 1:  # a derivative such as `1 / (1 - x * x)` magnifies its own rounding
            operands = [self._disturbed(operands[0].clone())]
        result = super().apply(step, operands)
        if function == "tanh":  # its derivative rounds the square in `1 - result * result`, and then cancels
            finite = operands[0].nan_to_num(0, 0, 0)
            return torch.addcmul(self._disturbed(result), self._noise(result), finite - finite.detach())
        if function in _CANCELLING:
            return torch.addcmul(result, self._noise(result), operands[0].nan_to_num(0, 0, 0), value=_MARGIN)
        is_rounded = result.is_floating_point() and (is_costly or function in _ROUNDED_ARITHMETIC)
        return self._disturbed(result) if is_rounded else result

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
