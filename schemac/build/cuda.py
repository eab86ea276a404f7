"""Whether a library's CUDA code can be built here, and with what."""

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
    nvcc: str
    flags: list[str]
    host_flags: list[str]
    link_flags: list[str]


class Unavailable(Exception):
    """Says why the library is built for the CPU alone."""


def possible_compilers() -> list[str | None]:
    """Where PyTorch's extension tooling looks."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    return [home and f"{home}/bin/nvcc", shutil.which("nvcc"), "/usr/local/cuda/bin/nvcc"]


def names_gpus(flags: Sequence[str]) -> bool:
    return os.environ.get("TORCH_CUDA_ARCH_LIST", "") not in ("", "native") or any("arch" in each for each in flags)


def visible_gpus() -> list[str]:
    """This starts CUDA, so only a library that is built for them asks."""
    return sorted({str(torch.cuda.get_device_capability(each)) for each in range(torch.cuda.device_count())})


def find_toolkit(flags: Sequence[str]) -> Toolkit:
    """Raises ValueError for a TORCH_CUDA_ARCH_LIST that PyTorch does not know."""
    from torch.utils import cpp_extension

    nvcc = f"{cpp_extension.CUDA_HOME}/bin/nvcc"
    if not os.path.exists(nvcc):
        raise Unavailable("no CUDA toolkit was found; CUDA_HOME can name one")
    if not names_gpus(flags) and not torch.cuda.device_count():
        raise Unavailable("there is no GPU; TORCH_CUDA_ARCH_LIST can name those to build for")
    # nvcc knows its own folders, whatever the toolkit's layout, and also when it is a link or a script.
    plan = subprocess.run([nvcc, "--dryrun", "none.cu"], capture_output=True, text=True).stderr
    if f"-D__CUDACC_VER_MAJOR__={str(torch.version.cuda).partition('.')[0]} " not in plan:
        raise Unavailable(f"{nvcc} is not of PyTorch's CUDA release, {torch.version.cuda}; CUDA_HOME can name another")
    words = shlex.split(" ".join(re.findall(r"^#\$ (?:INCLUDES|LIBRARIES)=(.*)", plan, re.MULTILINE)))
    includes = [word for word in words if word.startswith("-I")]
    # ATen's CUDA headers include those of cuBLAS and others. A small toolkit lacks them, but pip has them.
    wheels = sorted(Path(torch.__file__).parent.parent.glob("nvidia/*/include"))
    return Toolkit(
        nvcc,
        flags=[*cpp_extension.COMMON_NVCC_FLAGS, "--extended-lambda", *cpp_extension._get_cuda_arch_flags(list(flags))],
        host_flags=[*(f"-isystem{word[2:]}" for word in includes), *(f"-idirafter{folder}" for folder in wheels)],
        link_flags=[*(word for word in words if word.startswith("-L")), "-lc10_cuda", "-ltorch_cuda", "-lcudart"],
    )
