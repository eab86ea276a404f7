"""From an edit to its first result, and the corners of formulas. `python -m benches.edits [edits|corners]`"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import yaml

import schemac
from benches.formulas import FORMULAS, microseconds
from benches.timing import compile_bytecode, keep_freed_memory
from harness import eager

TURNS = 5
FIRST_RESULT = """
import sys, time, torch
x = torch.ones(32768)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
FIRST_LOAD = FIRST_RESULT.format("import schemac; schemac.load(sys.argv[1], quiet=True).f(x, x)")
FIRST_COMPILE = FIRST_RESULT.format("torch.compile(lambda gate, up: gate * torch.sigmoid(gate) * up)(x, x)")
TWELVE = [f"x{index}" for index in range(12)]
CHAIN = " + ".join(f"tanh({a} * {b}) * sigmoid({a} - {b}) / (1 + {b} * {b})" for a, b in itertools.pairwise(TWELVE))
ADAM_STEP = "m1 = b * m + (1 - b) * g; p - rate * m1 / (1 - b ** step), m1"
RMS_NORM = """
def f(x: Tensor, weight: Tensor) -> Tensor:
    h = x.float()
    return weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + {})).to(x.dtype)
"""
SOFTMAX = "def f(x: Tensor, bias: Tensor) -> Tensor: return (x * {} + bias).softmax(-1)"
_numbers = itertools.count(2)


def entry(name, tensors, formula, numbers="", results="Tensor"):
    arguments = f"Tensor {tensors.replace(', ', ', Tensor ')}{numbers}"
    return {"func": f"{name}({arguments}) -> {results}", "elementwise": formula}


def write(folder, library, *entries):
    path = folder / f"{library}.yaml"
    path.write_text(yaml.safe_dump({"library": library, "operators": list(entries)}))
    return path


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def edit_row(folder, tensors, formula, is_new):
    """Returns the median seconds from an edited formula to its result, for schemac and for Inductor."""
    inputs, times = [torch.rand(32768) for _ in tensors.split(",")], []
    for _ in range(1 + TURNS):  # the first turn warms both up
        number = next(_numbers)
        edited, library = f"{formula} * {number}", f"new{number}" if is_new else "edited"
        source = write(folder, library, entry("f", tensors, edited))
        compiled = torch.compile(eager.function(tensors, edited, vars(torch)))
        ours = seconds(lambda source=source: schemac.load(source, quiet=True).f(*inputs))
        times.append((ours, seconds(partial(compiled, *inputs))))
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def fuse_row(source):
    """Returns the same for a function under `fuse`, whose `source` has `{}` in the place of a number."""
    inputs, times = [torch.rand(32, 1024), torch.rand(1024)], []
    for _ in range(1 + TURNS):
        scope = {"torch": torch, "Tensor": torch.Tensor, "__name__": __name__}
        exec(source.format(next(_numbers)), scope)
        ours = seconds(lambda function=scope["f"]: schemac.fuse(function)(*inputs))
        times.append((ours, seconds(partial(torch.compile(scope["f"]), *inputs))))
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def first_row(folder):
    """Returns the seconds to the first result in a new process, with empty caches."""
    source = write(folder, "first", entry("f", *FORMULAS["swiglu"]))

    def run(script):
        caches = dict.fromkeys(["SCHEMAC_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], tempfile.mkdtemp(dir=folder))
        return float(subprocess.check_output([sys.executable, "-c", script, source], env=os.environ | caches))

    return run(FIRST_LOAD), run(FIRST_COMPILE)


def edits(folder):
    compile_bytecode()
    rows = {
        "an edit to `swiglu`": partial(edit_row, folder, *FORMULAS["swiglu"], is_new=False),
        "a new library with `swiglu`": partial(edit_row, folder, *FORMULAS["swiglu"], is_new=True),
        "an edit to `lstm_cell`": partial(edit_row, folder, *FORMULAS["lstm_cell"], is_new=False),
        "an edit to a formula of 12 tensors": partial(edit_row, folder, ", ".join(TWELVE), CHAIN, is_new=False),
        "an edit to RMSNorm under `fuse`": partial(fuse_row, RMS_NORM),
        "an edit to a softmax under `fuse`": partial(fuse_row, SOFTMAX),
        "the first formula on a machine": partial(first_row, folder),
    }
    print("| to the first result after | schemac | Inductor | speed-up |\n|---|---|---|---|")
    for label, row in rows.items():
        ours, theirs = row()
        print(f"| {label} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}x |", flush=True)


def corners(folder):
    """Prints the cost of each unusual call, in units of the usual call that it is compared with."""
    keep_freed_memory()
    entries = [
        entry("by_tensors", "p, g, m, rate, b, step", ADAM_STEP, results="(Tensor, Tensor)"),
        entry("by_numbers", "p, g, m", ADAM_STEP, ", float rate, float b, float step", "(Tensor, Tensor)"),
        entry("chain", ", ".join(TWELVE), CHAIN),
        entry("swiglu", *FORMULAS["swiglu"]),
    ]
    ops = schemac.load(write(folder, "corners", *entries), quiet=True)
    print("| call | beside | 32K | 4M |\n|---|---|---|---|")
    by_size = [corner_calls(ops, size) for size in (2**15, 2**22)]
    for labels in by_size[0]:
        costs = [f"{unusual / usual:.2f}" for unusual, usual in (microseconds(calls[labels]) for calls in by_size)]
        print(f"| {' | '.join([*labels, *costs])} |", flush=True)


def corner_calls(ops, size):
    """Returns pairs of an unusual call and the usual one, by their descriptions."""
    tensors = [torch.rand(size) for _ in TWELVE]
    x, y, z = tensors[:3]
    numbers = [1e-3, 0.9, 7.5]
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]
    gradients = partial(torch.autograd.grad, ops.chain(*leaves), grad_outputs=x, retain_graph=True)
    usual = partial(ops.swiglu, x, y)
    return {
        ("three 0-d tensors", "numbers"): (
            partial(ops.by_tensors, x, y, z, *map(torch.tensor, numbers)),
            partial(ops.by_numbers, x, y, z, *numbers),
        ),
        ("11 of 12 gradients", "all 12"): (partial(gradients, leaves[1:]), partial(gradients, leaves)),
        ("bfloat16 with float32", "float32"): (partial(ops.swiglu, x.bfloat16(), y), usual),
        ("a bool mask", "float32"): (partial(ops.swiglu, x, y > 0.5), usual),
        ("`vmap`", "a plain call"): (partial(torch.vmap(ops.swiglu), x.view(64, -1), y.view(64, -1)), usual),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"SCHEMAC_CACHE": f"{scratch}/ours", "TORCHINDUCTOR_CACHE_DIR": f"{scratch}/theirs"}
        for job in (edits, corners):
            if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
                job(Path(scratch))
