"""Row formulas beside Inductor, and beside PyTorch's handwritten kernels. `python -m benches.rows [WORD...]`.

It prints each case, and then the geometric means. Words choose the cases whose lines have them all.
"""

import itertools
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

import schemac
from benches.formulas import DEVICE, microseconds
from benches.timing import keep_freed_memory
from examples.llama import kernels

SIZES = {"64K": 2**16, "4M": 2**22}
WIDTHS = (8, 1000, 150_000)  # a row has at most all elements
DTYPES = (torch.float32, torch.bfloat16)


# The kernels were not tuned on these three.
@schemac.fuse
def cosine(x: Tensor, y: Tensor) -> Tensor:
    return (x * y).sum(-1) / (x.norm(dim=-1) * y.norm(dim=-1)).clamp(min=1e-8)


@schemac.fuse
def divergence(x: Tensor, y: Tensor) -> Tensor:
    log_p, log_q = x.float().log_softmax(-1), y.float().log_softmax(-1)
    return (log_p.exp() * (log_p - log_q)).sum(-1)


@schemac.fuse
def gated_norm(x: Tensor, gate: Tensor, weight: Tensor) -> Tensor:
    h = x.float() * F.silu(gate.float())
    return (weight * h * torch.rsqrt(h.square().mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def fused_adamw(params, grads, means, variances, step):
    steps = _STEPS.setdefault(step, [torch.tensor(float(step), device=DEVICE)])
    options = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 1e-2}
    torch._fused_adamw_(params, grads, means, variances, [], steps, amsgrad=False, maximize=False, **options)


_STEPS = {}


class Kernel(NamedTuple):
    fused: Callable
    arguments: str  # a letter for each; see `argument`
    handwritten: Callable | None = None
    has_backward: bool = True


KERNELS = [
    Kernel(kernels.rms_norm, "xw"),
    Kernel(kernels.add_rms_norm, "xxw"),
    Kernel(kernels.layer_norm, "xww", lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias)),
    Kernel(kernels.silu_and_mul, "x"),
    Kernel(kernels.geglu, "xx"),
    Kernel(kernels.rope, "xcc"),
    Kernel(kernels.softmax, "x", lambda x: x.softmax(-1)),
    Kernel(kernels.cross_entropy, "xt", lambda x, target: F.cross_entropy(x, target, reduction="none")),
    Kernel(kernels.quantize_int8, "x", has_backward=False),
    Kernel(kernels.quantize_float8, "x", has_backward=False),
    Kernel(kernels.dropout_add, "xmxp"),
    Kernel(kernels.adamw, "LLLLn", fused_adamw, has_backward=False),
    Kernel(cosine, "xx"),
    Kernel(divergence, "xx"),
    Kernel(gated_norm, "xxw"),
]


def argument(letter, shape, dtype, with_backward):
    def normal(*sizes):
        return torch.randn(sizes, device=DEVICE).to(dtype)

    makers = {
        "x": lambda: normal(*shape).requires_grad_(with_backward),
        "w": lambda: normal(shape[1]).requires_grad_(with_backward),
        "c": lambda: normal(shape[1]),
        "t": lambda: torch.randint(shape[1], shape[:1], device=DEVICE),
        "m": lambda: normal(*shape) > -1,
        "L": lambda: [normal(*shape).abs() + 0.5],
        "p": lambda: 0.1,
        "n": lambda: 10,
    }
    return makers[letter]()


def call_of(function, arguments):
    """Returns a call of the function, with its backward if an argument needs that."""
    leaves = [value for value in arguments if torch.is_tensor(value) and value.requires_grad]
    if not leaves:
        return lambda: function(*arguments)
    results = function(*arguments)
    grads = [torch.ones_like(result) for result in (results if isinstance(results, tuple) else [results])]
    return lambda: torch.autograd.grad(function(*arguments), leaves, grads)


def check(kernel, arguments):
    """Compares the first result with the function's own, since a quick wrong kernel is worth nothing."""
    with torch.no_grad():
        copies = [[tensor.clone() for tensor in value] if isinstance(value, list) else value for value in arguments]
        actual = kernel.fused(*copies) if kernel.fused is not kernels.adamw else kernel.fused(*copies) or copies[0][0]
        expected = kernel.fused.__wrapped__(*arguments)
        expected = arguments[0][0] if expected is None else expected
        actual, expected = [(value[-1] if isinstance(value, tuple) else value).float() for value in (actual, expected)]
        torch.testing.assert_close(actual, expected, atol=0.1, rtol=0.03)


def times(kernel, arguments):
    """Returns the microseconds of the fused kernel, of Inductor's, and of a handwritten one if there is one."""
    check(kernel, arguments)
    torch._dynamo.reset()
    functions = [
        kernel.fused,
        torch.compile(kernel.fused.__wrapped__, dynamic=False, fullgraph=True),
        kernel.handwritten,
    ]
    return microseconds([call_of(function, arguments) for function in functions if function])


def main(*words):
    keep_freed_memory()
    torch.manual_seed(0)
    print(
        f"On {DEVICE}, with {torch.get_num_threads()} threads: microseconds, and speed-ups over Inductor and by hand."
    )
    ratios = defaultdict(list)
    for kernel, size, dtype, width, is_backward in itertools.product(KERNELS, SIZES, DTYPES, WIDTHS, (False, True)):
        width, name = min(width, SIZES[size]), kernel.fused.__name__
        shape, passes = (round(SIZES[size] / width), width), "backward" if is_backward else "forward"
        line = f"{name} {size} {str(dtype).removeprefix('torch.')} {shape[0]}x{shape[1]} {passes}"
        if all(word in line for word in words) and (kernel.has_backward or not is_backward):
            ours, *theirs = times(kernel, [argument(letter, shape, dtype, is_backward) for letter in kernel.arguments])
            print(f"{line:56} {ours:8.1f}  {'  '.join(f'{peer / ours:.2f}' for peer in theirs)}", flush=True)
            for group in (name, "all"):
                ratios[group, size, "Inductor"].append(theirs[0] / ours)
                ratios[group, size, "by hand"] += [peer / ours for peer in theirs[1:]]
    print("\n| formula | elements | beside | geometric mean | least | slower cases |\n|---|---|---|---|---|---|")
    for (name, size, peer), own in sorted(ratios.items(), key=lambda item: item[0][0] == "all"):
        if own:
            slower = f"{sum(ratio < 1 for ratio in own)} of {len(own)}"
            print(f"| {name} | {size} | {peer} | {statistics.geometric_mean(own):.2f} | {min(own):.2f} | {slower} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
