"""Formulas beside eager PyTorch and Inductor. `python -m benches.formulas [WORD]`; a whole run draws the plot."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
import yaml

import schemac
from benches.plot import draw
from benches.timing import keep_freed_memory
from harness import eager

# Name -> (tensors, formula). The kernels were not tuned on the last three.
FORMULAS = {
    "swiglu": ("gate, up", "gate * sigmoid(gate) * up"),
    "gelu_tanh": ("x", "0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x ** 3)))"),
    "gelu_erf": ("x", "0.5 * x * (1 + erf(x * 0.7071067812))"),
    "softcap": ("x", "30 * tanh(x / 30)"),
    "logit_loss": ("x, target", "relu(x) - x * target + log1p(exp(-abs(x)))"),
    "adam": (
        "p, g, m, v",
        "m1 = 0.9 * m + 0.1 * g; v1 = 0.999 * v + 0.001 * g * g; p - 0.001 * m1 / (sqrt(v1) + 1e-8), m1, v1",
    ),
    "mish": ("x", "x * tanh(log1p(exp(x)))"),
    "snake": ("x, a", "x + sin(a * x) ** 2 / a"),
    "gaussian": ("x, mean, scale", "-0.5 * ((x - mean) / scale) ** 2 - log(scale)"),
    "huber": ("x, y", "d = abs(x - y); where(d < 1, 0.5 * d * d, d - 0.5)"),
    "focal": ("x, target", "p = sigmoid(x); -(1 - p) ** 2 * target * log(p)"),
    "lstm_cell": ("i, f, g, o, c", "sigmoid(o) * tanh(sigmoid(f) * c + sigmoid(i) * tanh(g))"),
}
SIZES = (8, 32 * 1024, 4 * 1024 * 1024)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PLOT = Path(__file__).parent.parent / "docs/formulas.svg"


def load(folder, names):
    entries = []
    for name in names:
        tensors, formula = FORMULAS[name]
        results = ", ".join(["Tensor"] * (formula.rpartition(";")[2].count(", m1, ") * 2 + 1))
        schema = f"{name}(Tensor {tensors.replace(', ', ', Tensor ')}) -> ({results})"
        entries.append({"func": schema, "elementwise": formula, "dtypes": "Float, BFloat16"})
    (folder / "ops.yaml").write_text(yaml.safe_dump({"library": "timed", "operators": entries}))
    os.environ["SCHEMAC_CACHE"] = str(folder / "cache")
    return schemac.load(folder / "ops.yaml", quiet=True, stub=False)


def microseconds(calls):
    """Returns each call's time in microseconds, as the median of 15 turns of about 5 ms."""

    def turn(call, count):
        torch.get_device_module(DEVICE).synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        torch.get_device_module(DEVICE).synchronize()
        return (time.perf_counter() - start) / count

    counts = [max(1, int(0.005 / min(turn(call, 1) for _ in range(3)))) for call in calls]
    turns = [list(map(turn, calls, counts)) for _ in range(15)]
    return [statistics.median(column) * 1e6 for column in zip(*turns, strict=True)]


def speed_ups(ops, name, dtype, size, with_backward):
    """Returns a formula's speed-up over eager PyTorch, and over Inductor."""
    tensors, formula = FORMULAS[name]
    plain = eager.function(tensors, formula, vars(torch))
    torch._dynamo.reset()
    inputs = [torch.randn(size, device=DEVICE) for _ in tensors.split(",")]
    inputs[-1] = inputs[-1].abs() + 0.5 if name in ("adam", "gaussian", "snake") else inputs[-1]
    inputs = [tensor.to(dtype).requires_grad_(with_backward) for tensor in inputs]
    grad = torch.randn(size, device=DEVICE).to(dtype)

    def call_of(function, inputs=inputs):
        return (
            (lambda: torch.autograd.grad(function(*inputs), inputs, grad))
            if with_backward
            else lambda: function(*inputs)
        )

    calls = list(map(call_of, [getattr(ops, name), plain, torch.compile(plain, dynamic=False)]))
    exact = call_of(plain, [tensor.float() for tensor in inputs])()
    torch.testing.assert_close(calls[0](), exact, atol=1e-4, rtol=1e-2, check_dtype=False)
    ours, *theirs = microseconds(calls)
    return [peer_time / ours for peer_time in theirs]


def main(word=""):
    keep_freed_memory()
    names = [name for name in FORMULAS if word in name]
    with tempfile.TemporaryDirectory() as folder:
        ops = load(Path(folder), names)
    print(f"On {DEVICE}, with {torch.get_num_threads()} threads. Cells are speed-ups over eager and Inductor.\n")
    columns = [(dtype, size) for dtype in (torch.float32, torch.bfloat16) for size in SIZES]
    titles = [f"{str(dtype).removeprefix('torch.')}, {size:,}" for dtype, size in columns]
    print(f"| formula | pass | {' | '.join(titles)} |\n{'|---' * (len(columns) + 2)}|")
    plotted = {}
    for name in names:
        for label in ("forward", "with backward")[: 1 if name == "adam" else 2]:
            cells = [speed_ups(ops, name, dtype, size, label != "forward") for dtype, size in columns]
            print(f"| `{name}` | {label} | {' | '.join(f'{a:.1f}, {b:.1f}' for a, b in cells)} |", flush=True)
            plotted.setdefault(name, cells[1])
    if not word and DEVICE == "cpu":
        draw(plotted, "Forward speed-up on 32K float32 elements (CPU)", PLOT)


if __name__ == "__main__":
    main(*sys.argv[1:])
