"""What RegisterCPU_*.cpp costs to compile and to call, beside torchgen's. `python -m benches.registration`"""

import shutil
import tempfile
from pathlib import Path
from statistics import median

from benches.timing import run_once
from harness import peer, toolchain, trees

FLAGS = ["-O2", "-DNDEBUG", "-DAT_PER_OPERATOR_HEADERS", "-DCAFFE2_BUILD_MAIN_LIB", "-fvisibility=hidden"]
SHARDS = [f"RegisterCPU_{index}.cpp" for index in range(4)]


def compile_seconds(out, name):
    source = out / "ATen" / name
    return run_once(
        lambda _: [*toolchain.compiler("-c", f"-I{out}", *FLAGS), source, "-o", f"{source}.o"], ""
    ).cpu_seconds


def print_compile_times(sides):
    print("| file | schemac | torchgen | ratio |\n|---|---|---|---|")
    rows = {name: [compile_seconds(out, name) for out in sides] for name in SHARDS}
    rows["all four"] = list(map(sum, zip(*rows.values(), strict=True)))
    for name, (ours, theirs) in rows.items():
        print(f"| {name} | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.2f}x |", flush=True)


def print_call_times(sides, scratch):
    libraries = [toolchain.link(out / "cpu.so", *out.glob("ATen/*.o"), flags=["-Wl,-Bsymbolic"]) for out in sides]
    driver = toolchain.compile_object(shutil.copy(Path(__file__).with_name("calls.cpp"), scratch), "-O2")
    program, times = toolchain.link(scratch / "calls", driver, shared=False), {}
    for turn in range(41):
        for side, library in enumerate(libraries):
            for name, nanoseconds in (line.split(",") for line in toolchain.run(program, library, turn).splitlines()):
                times.setdefault(name, ([], []))[side].append(float(nanoseconds))
    print("\n| call | schemac | torchgen |\n|---|---|---|")
    for name, (ours, theirs) in times.items():
        print(f"| {name} | {median(ours):.1f} ns | {median(theirs):.1f} ns |")


def main():
    with tempfile.TemporaryDirectory() as folder:
        sides = [Path(folder, "ours"), Path(folder, "theirs")]
        for generate, out in zip((trees.generate, peer.generate), sides, strict=True):
            shutil.copytree(trees.COMMITTED_SHIMS, out / "aoti")
            generate(out, "--per-operator-headers", "--headeronly-install-dir", out / "torch/headeronly/core")
        print_compile_times(sides)
        print_call_times(sides, Path(folder))


if __name__ == "__main__":
    main()
