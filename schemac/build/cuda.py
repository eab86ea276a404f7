"""Finds the CUDA toolkit and the GPUs to build a library for, or the reason why its CUDA code cannot be built."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch


class Toolkit(NamedTuple):
    """A CUDA toolkit: the path of nvcc, and the flags that nvcc, the host compiler and the linker need."""

    nvcc: str
    flags: list[str]
    host_flags: list[str]
    link_flags: list[str]


class Unavailable(Exception):
    """CUDA code cannot be built, so the library is built for the CPU alone. The message says why."""


def possible_compilers() -> list[str | None]:
    """Returns the paths at which PyTorch's extension tooling looks for nvcc."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return [home and f"{home}/bin/nvcc", shutil.which("nvcc"), "/usr/local/cuda/bin/nvcc"]


def names_gpus(flags: Sequence[str]) -> bool:
    """Whether TORCH_CUDA_ARCH_LIST or nvcc's flags name the architectures to build for."""
    return os.environ.get("TORCH_CUDA_ARCH_LIST", "") not in ("", "native") or any("arch" in flag for flag in flags)


def visible_gpus() -> list[str]:
    """Returns the distinct compute capabilities of the visible GPUs.

    This initializes CUDA, so it is called only for a library whose build depends on them.
    """
    return sorted({str(torch.cuda.get_device_capability(device)) for device in range(torch.cuda.device_count())})


def find_toolkit(flags: Sequence[str]) -> Toolkit:
    """Returns the toolkit that PyTorch's extension tooling would use. `flags` are the user's flags for nvcc.

    Raises Unavailable if there is no toolkit of PyTorch's CUDA release, or no GPU architecture to build for. Raises
    ValueError for a TORCH_CUDA_ARCH_LIST that PyTorch does not know.
    """
    from torch.utils import cpp_extension

    nvcc = f"{cpp_extension.CUDA_HOME}/bin/nvcc"
    if not os.path.exists(nvcc):
        raise Unavailable("no CUDA toolkit was found; CUDA_HOME can name one")
    if not names_gpus(flags) and not torch.cuda.device_count():
        raise Unavailable("there is no GPU; TORCH_CUDA_ARCH_LIST can name those to build for")
    # A dry run prints nvcc's version and folders, whatever the toolkit's layout, even if nvcc is a link or a script.
    plan = subprocess.run([nvcc, "--dryrun", "none.cu"], capture_output=True, text=True).stderr
    if f"-D__CUDACC_VER_MAJOR__={str(torch.version.cuda).partition('.')[0]} " not in plan:
        raise Unavailable(f"{nvcc} is not of PyTorch's CUDA release, {torch.version.cuda}; CUDA_HOME can name another")
    words = shlex.split(" ".join(re.findall(r"^#\$ (?:INCLUDES|LIBRARIES)=(.*)", plan, re.MULTILINE)))
    includes = [word for word in words if word.startswith("-I")]
    # ATen's CUDA headers include those of cuBLAS and others. A minimal toolkit lacks them; NVIDIA's wheels have them.
    wheels = sorted(Path(torch.__file__).parent.parent.glob("nvidia/*/include"))
    return Toolkit(
        nvcc,
        flags=[*cpp_extension.COMMON_NVCC_FLAGS, "--extended-lambda", *cpp_extension._get_cuda_arch_flags(list(flags))],
        host_flags=[*(f"-isystem{word[2:]}" for word in includes), *(f"-idirafter{folder}" for folder in wheels)],
        link_flags=[*(word for word in words if word.startswith("-L")), "-lc10_cuda", "-ltorch_cuda", "-lcudart"],
    )
