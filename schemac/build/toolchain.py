"""The compilers and flags that build a library against the installed PyTorch."""

import os
import platform
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from typing import NamedTuple

import torch

# The instruction sets that ufunc loops are built for, from the most portable up.
_AVX2 = ("-mavx2", "-mfma", "-mf16c")
CAPABILITY_FLAGS = {
    "DEFAULT": (),
    "AVX2": _AVX2,
    "AVX512": (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq"),
}


class Flags(NamedTuple):
    """The user's own, for the C++ compiler, for nvcc and for the linker."""

    cxx: Sequence[str] = ()
    cuda: Sequence[str] = ()
    link: Sequence[str] = ()


def local_capabilities() -> list[str]:
    """The one set that PyTorch uses on this machine."""
    best = torch.backends.cpu.get_cpu_capability()
    return [best if best in CAPABILITY_FLAGS else "DEFAULT"]


def portable_capabilities() -> list[str]:
    return list(CAPABILITY_FLAGS) if platform.machine() in ("x86_64", "AMD64") else ["DEFAULT"]


def capability_flags(capability: str) -> list[str]:
    return [*CAPABILITY_FLAGS[capability], f"-DCPU_CAPABILITY={capability}", f"-DCPU_CAPABILITY_{capability}"]


def cxx() -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++"))


def identity() -> list[object]:
    """All in the environment that decides what a build gives. Finding it must be quick."""
    compiler = shutil.which(cxx()[0])
    status = os.stat(compiler) if compiler else None
    facts: list[object] = [torch.__version__, torch.version.git_version, torch.__file__, sys.version, cxx()]
    facts += [status and (status.st_size, status.st_mtime_ns), local_capabilities()]
    facts += [os.environ.get(name) for name in ("CPATH", "CPLUS_INCLUDE_PATH")]
    if torch.version.cuda:
        facts += [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "TORCH_CUDA_ARCH_LIST")]
        facts += [
            shutil.which("nvcc"),
            [torch.cuda.get_device_capability(each) for each in range(torch.cuda.device_count())],
        ]
    return facts


class Toolchain:
    """Asks PyTorch's extension tooling, which is too slow to import for a cached load."""

    def __init__(self, flags: Flags) -> None:
        from torch.utils import cpp_extension

        cuda_home = cpp_extension.CUDA_HOME if torch.version.cuda else None
        self.nvcc = f"{cuda_home}/bin/nvcc" if cuda_home else None
        device = "cuda" if cuda_home else "cpu"
        # As system headers, PyTorch's are left out of warnings and of the lists of what a file includes.
        folders = [*cpp_extension.include_paths(device), sysconfig.get_path("include")]
        shared = [
            "-std=c++20",
            "-O3",
            "-DNDEBUG",
            "-DSCHEMAC_PYTHON_MODULE",
            *["-DSCHEMAC_WITH_CUDA"] * bool(cuda_home),
        ]
        shared += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
        shared += [word for folder in folders for word in ("-isystem", folder)]
        # at::parallel_for is inline, and runs on one thread without OpenMP.
        threads = ["-fopenmp"] if torch.backends.openmp.is_available() and sys.platform == "linux" else []  # type: ignore[no-untyped-call]
        self.cxx_flags = [*shared, "-fPIC", "-fvisibility=hidden", *threads, *flags.cxx]
        self.cuda_flags = [
            *shared,
            "--expt-relaxed-constexpr",
            "--extended-lambda",
            "-Xcompiler=-fPIC,-fvisibility=hidden",
        ]
        if cuda_home:
            self.cuda_flags += [*cpp_extension._get_cuda_arch_flags(list(flags.cuda)), *flags.cuda]
        libraries = ["c10", "torch_cpu", "torch_python", *["c10_cuda", "torch_cuda", "cudart"] * bool(cuda_home)]
        self.link_flags = [f"-L{folder}" for folder in cpp_extension.library_paths(device)]
        self.link_flags += [*threads, *(f"-l{name}" for name in libraries), *flags.link]
