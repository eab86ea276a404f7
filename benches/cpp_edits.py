"""From an edit to handwritten C++ to its first result, in a warm process. `python -m benches.cpp_edits`

Each edit is timed with precompiled headers, and without them, which a compiler launcher such as `env` brings about.
"""

import itertools
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import torch

import schemac
from schemac.build import locks

EXAMPLE = Path(__file__).parent.parent / "examples/fused"
TURNS = 5
X = torch.ones(4, 4)
# For each file: a text in it, what it becomes, and a call whose result is the number in that.
EDITS = {
    "kernels.h": ("a + weight * (b - a)", "a + weight * (b - a) + T({})", lambda ops: ops.blend(X, X) - 1),
    "kernels.cpp": (".mul(weight)", ".mul(weight).mul({})", lambda ops: ops.rms_norm(X, X, 0)),
}
_numbers = itertools.count(2)


def edit_seconds(folder, name):
    old, new, call = EDITS[name]
    number = next(_numbers)
    (folder / name).write_text((EXAMPLE / name).read_text().replace(old, new.format(number)))
    start = time.perf_counter()
    result = call(schemac.load(folder / "ops.yaml", quiet=True))
    seconds = time.perf_counter() - start
    torch.testing.assert_close(result, X * number)
    return seconds


def wait_for_precompiling(cache):
    for folder in cache.iterdir():
        with locks.locked(folder):
            pass


def main(scratch):
    folder, compiler = shutil.copytree(EXAMPLE, scratch / "fused"), os.environ.get("CXX", "c++")
    os.environ["SCHEMAC_CACHE"] = str(scratch / "cache")
    compilers = [compiler, f"env {compiler}"]

    def timed(command, name):
        os.environ["CXX"] = command
        schemac.load(folder / "ops.yaml", quiet=True)  # catches up with the edits that the other compiler has built
        return edit_seconds(folder, name)

    print("| edited file | first edit | later edits | without precompiled headers | speed-up |\n|---|---|---|---|---|")
    for name in EDITS:
        first = timed(compiler, name)
        wait_for_precompiling(scratch / "cache")
        later, without = (statistics.median(timed(command, name) for _ in range(TURNS)) for command in compilers)
        print(f"| `{name}` | {first:.2f} s | {later:.2f} s | {without:.2f} s | {without / later:.1f}x |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
