"""Compiles C++ and CUDA against the installed PyTorch."""

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from schemac.targets import target_named

TORCH = Path(find_spec("torch").origin).parent
INCLUDES = [f"-isystem{TORCH}/include", f"-isystem{TORCH}/include/torch/csrc/api/include"]
LIBRARIES = [f"-L{TORCH}/lib", f"-Wl,-rpath,{TORCH}/lib", "-ltorch_cpu", "-lc10"]
_CAPTURED = {"capture_output": True, "text": True}
# Declarations for a header that PyTorch's own include, and that its wheels lack.
STAND_INS = target_named("library").support / "schemac/runtime/stand_ins"
NVCC = shutil.which("nvcc")
DEFAULT = ["-DCPU_CAPABILITY=DEFAULT", "-DCPU_CAPABILITY_DEFAULT"]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-DCPU_CAPABILITY=AVX2", "-DCPU_CAPABILITY_AVX2"]
HAS_AVX2 = platform.machine() == "x86_64" and "avx2" in Path("/proc/cpuinfo").read_text()
HAS_AVX512 = HAS_AVX2 and "avx512dq" in Path("/proc/cpuinfo").read_text()
VECTOR = AVX2 if HAS_AVX2 else DEFAULT
# ATen's DispatchStub has a slot for each instruction set that libtorch was built with.
STUB_SLOTS = ["-DHAVE_AVX2_CPU_DEFINITION", "-DHAVE_AVX512_CPU_DEFINITION"] if platform.machine() == "x86_64" else []


def run(*command, **options):
    """Runs a command and returns its standard output. If the command fails, the assertion shows what it printed."""
    done = subprocess.run(list(map(str, command)), **_CAPTURED, **options)
    assert done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stdout[-6000:]}\n{done.stderr[:5000]}"
    return done.stdout


def compiler(*flags):
    return [os.environ.get("CXX", "g++"), "-std=c++20", "-fPIC", "-fopenmp", *flags, *INCLUDES]


def compile_object(source, *flags, name=None):
    target = Path(source).with_name(f"{name or Path(source).name}.o")
    run(*compiler("-c", *flags), source, "-o", target)
    return target


def link(target, *objects, shared=True, flags=()):
    command = compiler("-shared") if shared else compiler()
    run(*command, *objects, "-o", target, *flags, *LIBRARIES)
    return target


def compile_cuda(source, *flags, architecture=None):
    architecture = architecture or ("native" if has_gpu() else "sm_90")
    target = Path(f"{source}.o")
    # cuBLAS, cuSPARSE and cuSOLVER headers may come from NVIDIA's wheels.
    wheels = [f"-I{path}" for path in TORCH.parent.glob("nvidia/*/include")]
    includes = [word for flag in INCLUDES for word in ("-isystem", flag.removeprefix("-isystem"))]
    language = ["-std=c++20", "--expt-relaxed-constexpr", "--extended-lambda", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    toolkit = [f"-arch={architecture}", "-Xcompiler", "-fPIC"]
    after_toolkit = [word for flag in wheels for word in ("-Xcompiler", f"-idirafter{flag[2:]}")]
    run(NVCC, "-c", *language, *toolkit, *flags, *includes, *after_toolkit, source, "-o", target)
    return target


def has_gpu():
    import torch

    return torch.cuda.is_available()


def run_python(script, *arguments, **environment):
    """Runs a script in a process of its own, since a library that is loaded into PyTorch cannot be unloaded."""
    return run(sys.executable, "-c", script, *arguments, env=os.environ | environment)


def cuda_toolkit():
    return re.search(r"^#\$ TOP=(.*)", subprocess.run([NVCC, "--dryrun", "none.cu"], **_CAPTURED).stderr, re.M)[1]


def cuda_includes():
    """Returns the flags with which the host compiler finds CUDA's headers."""
    folders = [*Path(cuda_toolkit()).glob("include"), *Path(cuda_toolkit()).glob("targets/*/include")]
    folders += TORCH.parent.glob("nvidia/*/include")
    return ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", *(f"-isystem{folder}" for folder in folders)]


def cuda_libraries():
    """Returns the flags that link against CUDA's runtime and a PyTorch that was built with CUDA."""
    return [f"-L{cuda_toolkit()}/lib64", f"-L{TORCH}/lib", "-lcudart_static", "-ltorch_cuda", "-lc10_cuda"]
