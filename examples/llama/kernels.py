"""The kernels of a Llama model. Each is plain PyTorch, which `schemac.fuse` compiles with its backward."""

import math
from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor

import schemac


@schemac.fuse
def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    h = x.float()
    return weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


@schemac.fuse
def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Returns the normalized sum, and the sum itself as the next residual."""
    total = x + residual
    h = total.float()
    return weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps)).to(total.dtype), total


@schemac.fuse
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    h = x.float()
    h = h - h.mean(-1, keepdim=True)
    h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + eps) * weight
    if bias is not None:
        h = h + bias
    return h.to(x.dtype)


@schemac.fuse
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


@schemac.fuse
def silu_and_mul(x: Tensor) -> Tensor:
    """SwiGLU of one projection that holds the gate and then the value."""
    gate, up = x.chunk(2, dim=-1)
    return F.silu(gate) * up


@schemac.fuse
def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.gelu(gate, approximate="tanh") * up


@schemac.fuse
def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotates queries or keys by their positions. `cos` and `sin` must broadcast over the heads."""
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat((-second, first), dim=-1) * sin


@schemac.fuse
def softmax(x: Tensor) -> Tensor:
    return F.softmax(x, dim=-1, dtype=torch.float32).to(x.dtype)


@schemac.fuse
def cross_entropy(logits: Tensor, target: Tensor, softcap: float | None = None, ignore_index: int = -100) -> Tensor:
    """Returns each token's loss in float32, which is 0 where the target is `ignore_index`."""
    logits = logits.float()
    if softcap is not None:
        logits = softcap * torch.tanh(logits / softcap)
    return F.cross_entropy(logits, target, ignore_index=ignore_index, reduction="none")


def scale_rows(x: Tensor, largest: float) -> tuple[Tensor, Tensor]:
    """Divides each row by a scale, so that its greatest magnitude is `largest`. Returns the rows and the scales."""
    h = x.float()
    scale = h.abs().amax(-1, keepdim=True).clamp(min=1e-10) / largest
    return (h / scale).clamp(-largest, largest), scale


@schemac.fuse
def quantize_int8(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns int8 values, and a float32 scale for each token."""
    scaled, scale = scale_rows(x, torch.iinfo(torch.int8).max)
    return scaled.round().to(torch.int8), scale


@schemac.fuse
def quantize_float8(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns float8 values, and a float32 scale for each token."""
    scaled, scale = scale_rows(x, torch.finfo(torch.float8_e4m3fn).max)
    return scaled.to(torch.float8_e4m3fn), scale


@schemac.fuse
def dropout_add(x: Tensor, keep: Tensor, residual: Tensor, p: float) -> Tensor:
    """Adds `x` to `residual` after dropout. The caller draws the mask, as in `keep = torch.rand_like(x) >= p`."""
    return residual + torch.where(keep, x * (1 / (1 - p)), 0)


@schemac.fuse
def adamw(
    params: list[Tensor],
    grads: list[Tensor],
    means: list[Tensor],
    variances: list[Tensor],
    step: int,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 1e-2,
) -> None:
    """Updates all parameters and their moments in place. The first `step` is 1."""
    for param, grad, mean, variance in zip(params, grads, means, variances, strict=True):
        mean.mul_(beta1).add_(grad, alpha=1 - beta1)
        variance.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        deviation = variance.sqrt() * (1 / math.sqrt(1 - beta2**step)) + eps
        param.mul_(1 - lr * weight_decay).addcdiv_(mean, deviation, value=-lr / (1 - beta1**step))


class AdamW(torch.optim.Optimizer):
    """`torch.optim.AdamW`, with one call of `adamw` for each group of parameters."""

    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=1e-2):
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay})

    def step(self, closure=None):
        loss = closure() if closure else None
        for group in self.param_groups:
            self._update(group)
        return loss

    @torch.no_grad()
    def _update(self, group):
        by_step = defaultdict(list)  # a parameter that has gone without a gradient is behind the others
        for param in group["params"]:
            if param.grad is not None:
                state = self.state[param]
                if not state:
                    state.update(step=0, exp_avg=torch.zeros_like(param), exp_avg_sq=torch.zeros_like(param))
                state["step"] += 1
                by_step[int(state["step"])].append((param, param.grad, state["exp_avg"], state["exp_avg_sq"]))
        for step, rows in by_step.items():
            lists = map(list, zip(*rows, strict=True))
            adamw(*lists, step, group["lr"], *group["betas"], group["eps"], group["weight_decay"])
