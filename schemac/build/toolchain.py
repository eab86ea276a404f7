"""The compilers and flags that build a library against the installed PyTorch."""

import os
import platform
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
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

    def __init__(self, flags: Flags, wants_cuda: bool) -> None:
        from torch.utils import cpp_extension

        self.why_no_cuda = _why_no_cuda(flags, cpp_extension.CUDA_HOME) if wants_cuda and torch.version.cuda else ""
        with_cuda = bool(wants_cuda and torch.version.cuda and not self.why_no_cuda)
        device = "cuda" if with_cuda else "cpu"
        shared = ["-std=c++20", "-O3", "-DNDEBUG", "-DSCHEMAC_PYTHON_MODULE", *["-DSCHEMAC_WITH_CUDA"] * with_cuda]
        shared.append(f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}")
        # As system headers, these are left out of warnings and of the lists of what a file includes.
        for folder in [*cpp_extension.include_paths(device), sysconfig.get_path("include")]:
            shared += ["-isystem", folder] * (folder != "/usr/include")  # naming that one breaks `#include_next`
        # at::parallel_for is inline, and runs on one thread without OpenMP.
        threads = ["-fopenmp"] if torch.backends.openmp.is_available() and sys.platform == "linux" else []  # type: ignore[no-untyped-call]
        host = ["-fPIC", "-fvisibility=hidden", *threads, *_nvidia_wheel_includes() * with_cuda]
        self.cxx_flags = [*shared, *host, *flags.cxx]
        self.nvcc = f"{cpp_extension.CUDA_HOME}/bin/nvcc" if with_cuda else None
        self.cuda_flags = []
        if with_cuda:
            self.cuda_flags = [*shared, *cpp_extension.COMMON_NVCC_FLAGS, "--extended-lambda"]
            self.cuda_flags += [f"-Xcompiler={flag}" for flag in host]
            self.cuda_flags += [*cpp_extension._get_cuda_arch_flags(list(flags.cuda)), *flags.cuda]
        libraries = ["c10", "torch_cpu", "torch_python", *["c10_cuda", "torch_cuda", "cudart"] * with_cuda]
        self.link_flags = [f"-L{folder}" for folder in cpp_extension.library_paths(device)]
        self.link_flags += [*threads, *(f"-l{name}" for name in libraries), *flags.link]


def _why_no_cuda(flags: Flags, cuda_home: str | None) -> str:
    if not cuda_home or not os.path.exists(f"{cuda_home}/bin/nvcc"):
        return "no CUDA toolkit was found; CUDA_HOME can name one"
    names_gpus = os.environ.get("TORCH_CUDA_ARCH_LIST", "") not in ("", "native") or "arch" in "".join(flags.cuda)
    if not names_gpus and not torch.cuda.device_count():
        return "there is no GPU; TORCH_CUDA_ARCH_LIST can name those to build for"
    return ""


def _nvidia_wheel_includes() -> list[str]:
    """ATen's CUDA headers include those of cuBLAS and others. A small toolkit lacks them, but pip has them."""
    return [f"-idirafter{folder}" for folder in sorted(Path(torch.__file__).parent.parent.glob("nvidia/*/include"))]
