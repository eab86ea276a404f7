"""The generated CPU loops beside torchgen's, on one thread. `python -m benches.ufunc`

Both are built with the same flags, and are timed from C++ on one prepared iterator, so only the loops differ.
"""

import tempfile
import timeit
from pathlib import Path

import torch
from torchgen import dest, gen, model

import schemac
from harness import peer, toolchain

UFUNCS = {
    "reference": ("a, b", "(a + k * b) * (a - b) + a * a"),
    "cubic": ("a", "((k * a + k) * a + k) * a"),
    "ratio": ("a, b, c", "(a * b + k * c) / (a * a + k)"),
}
DTYPES = "Float, Half, BFloat16"
SIZES = (8, 32 * 1024, 4 * 1024 * 1024)
FLAGS = ["-O3", "-DNDEBUG", *toolchain.VECTOR]


def arguments(tensors):
    return ", ".join(f"Tensor {name}" for name in tensors.split(", ")) + ", *, Scalar k"


def entries():
    return "".join(
        f"- func: {name}({arguments(tensors)}) -> Tensor\n  structured_delegate: {name}.out\n"
        f"- func: {name}.out({arguments(tensors)}, Tensor(a!) out) -> Tensor(a!)\n"
        f"  structured: True\n  structured_inherits: TensorIteratorBase\n  ufunc_inner_loop: {name} ({DTYPES})\n"
        for name, (tensors, _) in UFUNCS.items()
    )


def templates(namespace):
    functions = "".join(
        f"template <class T> C10_ALWAYS_INLINE T {name}(T {tensors.replace(', ', ', T ')}, T k) {{ return {body}; }}\n"
        for name, (tensors, body) in UFUNCS.items()
    )
    return f"#include <c10/macros/Macros.h>\nnamespace {namespace}::ufunc {{\n{functions}}}\n"


def registration(library, namespace):
    """Returns C++ that registers `<library>::<name>(out, inputs, calls)`, which runs a loop `calls` times."""
    definitions = "".join(
        f'm.def("{name}", [](at::Tensor out, at::TensorList inputs, int64_t calls) {{\n'
        "  at::TensorIteratorConfig config;\n  config.add_output(out);\n"
        "  for (const auto& input : inputs) config.add_input(input);\n  auto iter = config.build();\n"
        f"  while (calls--) {namespace}::{name}_kernel(iter, 0.75);\n}});\n"
        for name in UFUNCS
    )
    return f"#include <torch/library.h>\nTORCH_LIBRARY({library}, m) {{\n{definitions}}}\n"


def our_source(folder):
    (folder / "ops.yaml").write_text(entries())
    files = schemac.compile(folder / "ops.yaml", ["cpu"], folder, library="ours").files
    kernels = "".join(f"#include <{path}>\n" for path in files if "UfuncCPUKernel" in path)
    return templates("ours") + kernels + registration("ours", "ours::native")


def torchgen_source(folder):
    functions = gen.parse_native_yaml(str(folder / "ops.yaml"), str(peer.TAGS_YAML)).native_functions
    groups = [
        group for group in gen.get_grouped_native_functions(functions) if isinstance(group, model.NativeFunctionsGroup)
    ]
    kernels = "".join(map(dest.compute_ufunc_cpu_kernel, groups))
    headers = ["ATen/Dispatch.h", "ATen/native/DispatchStub.h", "ATen/native/cpu/Loops.h", "c10/core/Scalar.h"]
    includes = "".join(f"#include <{header}>\n" for header in headers)
    return (
        f"{templates('at::native')}{includes}namespace at::native {{{kernels}}}\n{registration('theirs', 'at::native')}"
    )


def build(folder):
    for name, source in [("ours", our_source(folder)), ("theirs", torchgen_source(folder))]:
        (folder / f"{name}.cpp").write_text(source)
    stubs = [f"{folder}/stubs.cpp"]
    definitions = "".join(
        f"SCHEMAC_DECLARE_DISPATCH(void (*)(), {n}_stub) SCHEMAC_DEFINE_DISPATCH({n}_stub);\n" for n in UFUNCS
    )
    Path(stubs[0]).write_text(f"#include <schemac/stub.h>\nnamespace ours::native {{\n{definitions}}}\n")
    for name, extra in [("ours", stubs), ("theirs", toolchain.STUB_SLOTS)]:
        library = toolchain.link(folder / f"{name}.so", *FLAGS, f"-I{folder}", folder / f"{name}.cpp", *extra)
        torch.ops.load_library(library)


def microseconds(name, dtype, size):
    """Returns the time of our loop and of torchgen's in microseconds, each as the best of 15 turns."""
    inputs = [torch.randn(size).to(dtype) for _ in UFUNCS[name][0].split(",")]
    out, calls = torch.empty(size, dtype=dtype), max(3, 20_000_000 // (size + 1000))
    loops = [getattr(library, name) for library in (torch.ops.ours, torch.ops.theirs)]
    turns = [[timeit.timeit(lambda loop=loop: loop(out, inputs, calls), number=1) for loop in loops] for _ in range(15)]
    return [min(column) / calls * 1e6 for column in zip(*turns, strict=True)]


def main():
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
    print("| ufunc | dtype | elements | schemac, µs | torchgen, µs | ratio |\n|---|---|---|---|---|---|")
    for name in UFUNCS:
        for dtype in (torch.float32, torch.bfloat16, torch.float16):
            for size in SIZES:
                ours, theirs = microseconds(name, dtype, size)
                row = [name, str(dtype).removeprefix("torch."), f"{size:,}", f"{ours:,.2f}", f"{theirs:,.2f}"]
                print(f"| {' | '.join(row)} | {theirs / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
