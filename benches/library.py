"""A loaded library's ufuncs beside eager PyTorch and Inductor. `python -m benches.library [calls|small|builds]`"""

import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import torch

import schemac
from benches.timing import compile_bytecode, keep_freed_memory

# Each is both C++ and Python. `k` is a Scalar.
UFUNCS = {
    "reference": "(a + k * b) * (a - b) + a * a",
    "ratio": "(a * b + k * a) / (a * a + b * b + k)",
    "gated": "a * sigmoid(k * a) * b + tanh(b)",
}
OVERLOADED = """\
- func: either.Tensor(Tensor a, Tensor b, Tensor k) -> Tensor
  ufunc_inner_loop: reference (Float)
- func: either.Scalar(Tensor a, Tensor b, Scalar k) -> Tensor
  ufunc_inner_loop: reference (Float)
"""
SIZES = (8, 32 * 1024, 4 * 1024 * 1024)
FIRST_CALL = """
import sys, time, torch
a = torch.ones(32768)
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
OURS = FIRST_CALL.format("import schemac; schemac.load(sys.argv[1], quiet=True).reference(a, a, 0.75)")
INDUCTOR = FIRST_CALL.format(f"torch.compile(lambda a, b, k: {UFUNCS['reference']})(a, a, 0.75)")


def write_library(folder, names, more=""):
    entry = "- func: {0}(Tensor a, Tensor b, Scalar k) -> Tensor\n  ufunc_inner_loop: {0} (Float, BFloat16)\n"
    bodies = "".join(f"SCHEMAC_UFUNC {name}(T a, T b, T k) {{ return {UFUNCS[name]}; }}\n" for name in names)
    header = f"#include <schemac/math.h>\nnamespace timed::ufunc {{\nusing namespace schemac::math;\n{bodies}}}\n"
    (folder / "kernels.h").write_text(header)
    (folder / "ops.yaml").write_text(
        "library: timed\nheaders: [kernels.h]\noperators:\n" + "".join(map(entry.format, names)) + more
    )
    return folder / "ops.yaml"


def microseconds(calls, size):
    """Returns each call's time in microseconds, as the median of 15 turns."""
    number = max(3, 4_000_000 // (size + 2000))
    for call in calls:
        call()
    turns = [[timeit.timeit(call, number=number) for call in calls] for _ in range(15)]
    return [statistics.median(column) / number * 1e6 for column in zip(*turns, strict=True)]


def call_row(ops, name, dtype, size):
    eager = eval(f"lambda a, b, k=0.75: {UFUNCS[name]}", {"sigmoid": torch.sigmoid, "tanh": torch.tanh})
    torch._dynamo.reset()
    a, b = torch.randn(2, size).to(dtype)
    ours = [partial(getattr(namespace, name), a, b, 0.75) for namespace in (ops, torch.ops.timed)]
    theirs = [partial(function, a, b) for function in (torch.add, eager, torch.compile(eager, dynamic=False))]
    torch.testing.assert_close(ours[0](), theirs[2](), atol=1e-4, rtol=1e-2)
    module, through_ops, add, eager, inductor = microseconds([*ours, *theirs], size)
    ratios = [f"{eager / module:.1f}x", f"{inductor / module:.2f}x", f"{module / add:.2f}", f"{through_ops / add:.2f}"]
    return [name, str(dtype).removeprefix("torch."), f"{size:,}", f"{module:,.2f}", *ratios]


def calls(folder):
    keep_freed_memory()
    os.environ["SCHEMAC_CACHE"] = str(folder / "cache")
    ops = schemac.load(write_library(folder, UFUNCS, OVERLOADED), quiet=True)
    titles = (
        "threads | ufunc | dtype | elements | µs | vs eager | vs Inductor | cost in `torch.add`s | through `torch.ops`"
    )
    print(f"| {titles} |\n{'|---' * 9}|")
    for threads in sorted({1, torch.get_num_threads()}):
        torch.set_num_threads(threads)
        for name in UFUNCS:
            for dtype in (torch.float32, torch.bfloat16):
                for size in SIZES:
                    print(f"| {threads} | {' | '.join(call_row(ops, name, dtype, size))} |", flush=True)


def small(folder):
    """Prints the cost of calls on 8 elements, which is all overhead. Turns are short, so that noise hits all alike."""
    os.environ["SCHEMAC_CACHE"] = str(folder / "cache")
    ops = schemac.load(write_library(folder, UFUNCS, OVERLOADED), quiet=True)
    print_small(ops)


def print_small(ops):
    names = {"add": torch.add, "a": torch.randn(8), "b": torch.randn(8)}
    names |= {"reference": ops.reference, "either": ops.either, "packet": torch.ops.timed.either}
    statements = ["reference(a, b, 0.75)", "either(a, b, 0.75)", "either(a, b, b)", "either(a, b, k=0.75)"]
    statements += ["packet(a, b, 0.75)", "add(a, b, alpha=0.75)", "add(a, b)"]
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    turns = [[timer.timeit(1000) * 1000 for timer in timers] for _ in range(301)]
    print("| call | µs | cost in `torch.add`s |\n|---|---|---|")
    for index, statement in enumerate(statements):
        ratio = statistics.median(turn[index] / turn[-1] for turn in turns)
        print(f"| `{statement}` | {statistics.median(turn[index] for turn in turns):.2f} | {ratio:.2f} |")


def builds(folder):
    """Prints the seconds from after `import torch` to the first result, in a new process."""
    compile_bytecode()
    source = write_library(folder, ["reference"])

    def seconds(script, cache):
        cache = cache or tempfile.mkdtemp(dir=folder)
        folders = dict.fromkeys(["SCHEMAC_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], cache)
        return float(subprocess.check_output([sys.executable, "-c", script, source], env=os.environ | folders))

    warm = tempfile.mkdtemp(dir=folder)
    for script in (OURS, INDUCTOR):
        seconds(script, warm)
    print("| cache | schemac | Inductor |\n|---|---|---|")
    for label, cache in [("empty", None), ("warm", warm)]:
        turns = [[seconds(script, cache) for script in (OURS, INDUCTOR)] for _ in range(3)]
        ours, theirs = map(statistics.median, zip(*turns, strict=True))
        print(f"| {label} | {ours:.2f} s | {theirs:.2f} s |", flush=True)


if __name__ == "__main__":
    for job in (calls, small, builds):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                job(Path(scratch))
