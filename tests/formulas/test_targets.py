"""The code for other targets than this processor: portable and AVX2 loops, and CUDA."""

import os
import sys
from pathlib import Path

import pytest
import yaml

import schemac
from harness import toolchain
from schemac.formulas.functions import FUNCTIONS
from tests.support import libtorch

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
needs_nvcc = pytest.mark.skipif(not toolchain.NVCC, reason="nvcc is not on PATH")
CALLS = [
    f"{name}({', '.join('xyx'[: len(function.derivatives)])})"
    for name, function in FUNCTIONS.items()
    if function.is_public
]
CALLS.append("gelu(x, approximate='tanh')")
INLINED = ["cos", "erf", "exp", "expm1", "log", "log1p", "sin", "tanh"]  # each instruction set has its own code
CALLS_IN_CHECKS = 11  # of operators and their gradients, in target_checks.py
ENTRIES = [
    {
        "func": "every(Tensor x, Tensor y) -> Tensor",
        "dtypes": "Float",
        "elementwise": " + ".join(CALLS).replace("acosh(x", "acosh(1 + x"),
    },
    {
        "func": "pair(Tensor x, Scalar k) -> (Tensor, Tensor)",
        "dtypes": "Float, BFloat16",
        "elementwise": "tanh(exp(x) * k) ** k, clamp(x, 0, k)",
        "autogen": "pair.out",
    },
    {"func": "bounded(Tensor x, Scalar k) -> Tensor", "dtypes": "BFloat16", "elementwise": "clamp(x, -k, k)"},
    {
        "func": f"inlined(Tensor x) -> ({', '.join(['Tensor'] * len(INLINED))})",
        "dtypes": "Float",
        "elementwise": ", ".join(f"{name}(x)" for name in INLINED),
    },
]


class Build:
    def __init__(self, out):
        (out / "ops.yaml").write_text(yaml.safe_dump({"library": "targets", "operators": ENTRIES}))
        schemac.compile(out / "ops.yaml", ["cpp", "cpu", "cuda", "registration"], out)
        self.out, self.flags = out, [f"-I{out}", "-Wall", "-Wextra", "-Werror", "-DAT_PER_OPERATOR_HEADERS"]

    def unit(self, name, *patterns, edit=lambda text: text):
        sources = [path for pattern in patterns for path in sorted(self.out.glob(f"targets/{pattern}"))]
        (self.out / name).write_text(edit("".join(path.read_text() for path in sources)))
        return self.out / name

    def check(self, library, device="cpu", **environment):
        """Runs the checks, and returns how many loops went through the host's stand-in for CUDA."""
        command = [sys.executable, HERE / "target_checks.py", library, self.out / "ops.yaml", device]
        return int(toolchain.run(*command, env=os.environ | {"PYTHONPATH": str(HERE.parents[1])} | environment))


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("targets"))


def test_narrower_instruction_sets_and_functors_on_the_host(build):
    """Linked first, the CUDA kernels take the place of the CPU's."""
    host = [f"-I{HERE.parent / 'emit/cuda_on_host'}"]
    stubs = build.unit("stubs.cpp", "UfuncCPU_*", "UfuncCPUKernel_*")
    units = {
        "register": (build.unit("register.cpp", "Register.cpp"), []),
        "default": (stubs, toolchain.DEFAULT),
        "functors": (
            build.unit("functors.cpp", "UfuncCUDA_*", edit=lambda text: text.replace("_CUDA::", "_CPU::")),
            host,
        ),
        "vector": (build.unit("vector.cpp", "UfuncCPUKernel_*"), [*toolchain.VECTOR, "-O2"]),
    }
    built = libtorch.in_parallel(lambda unit: toolchain.compile_object(unit[0], *build.flags, *unit[1]), units.values())
    register, default, functors, vector = built
    cpu = toolchain.link(build.out / "cpu.so", register, default, vector)
    for capability in ("default", "avx2"):
        assert build.check(cpu, ATEN_CPU_CAPABILITY=capability) == 0
    host = toolchain.link(build.out / "host.so", register, functors, default, flags=["-Wl,-z,muldefs"])
    assert build.check(host) == CALLS_IN_CHECKS


@pytest.fixture(scope="module")
def cuda_object(build):
    """The CUDA kernels, compiled for compute capability 8.0. A later GPU runs them from their PTX."""
    return toolchain.compile_cuda(build.unit("functors.cu", "UfuncCUDA_*"), f"-I{build.out}", architecture="sm_80")


@needs_nvcc
def test_cuda_compiles(cuda_object):
    symbols = toolchain.run("nm", "-C", "--defined-only", cuda_object)
    assert "pair_launch<c10::BFloat16>" in symbols
    assert "schemac::AsFloat<" in symbols
    assert "targets::native::structured_ufunc__every_backward_CUDA::impl(" in symbols


@needs_nvcc
@pytest.mark.skipif("not toolchain.has_gpu()", reason="there is no GPU, or PyTorch was built without CUDA")
def test_cuda_runs(build, cuda_object):
    source = build.unit("gpu.cpp", "Register.cpp", "UfuncCPU_*")
    flags = ["-DSCHEMAC_WITH_CUDA", *toolchain.cuda_libraries()]
    build.check(toolchain.link(build.out / "gpu.so", f"-I{build.out}", source, cuda_object, flags=flags), "cuda")
