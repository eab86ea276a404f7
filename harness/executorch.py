"""The installed ExecuTorch: its kernel files, its generator and its runtime."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from harness import peer, toolchain
from schemac.cli import main

ROOT = Path(next(iter(find_spec("executorch").submodule_search_locations)))
PORTABLE = ROOT / "kernels/portable/functions.yaml"
CUSTOM = ROOT / "kernels/portable/custom_ops.yaml"
KERNEL_FILES = [
    *sorted(ROOT.glob("kernels/portable/*.yaml")),
    ROOT / "kernels/quantized/quantized.yaml",
    *sorted(ROOT.glob("backends/cadence/aot/functions*.yaml")),
    ROOT / "backends/cortex_m/ops/operators.yaml",
]
INCLUDES = [f"-isystem{ROOT}/include", f"-isystem{ROOT}/include/executorch/runtime/core/portable_type/c10"]
# The wheel has no templates, so these hold only the holes and the namespaces around them.
_TEMPLATES = {
    "Functions.h": "namespace torch { namespace executor {\n$Functions_declarations\n} }",
    "NativeFunctions.h": "$nativeFunctions_declarations",
    "RegisterKernels.h": "namespace torch { namespace executor { Error register_all_kernels(); } }",
    "RegisterKernels.cpp": "$unboxed_kernels",
    "RegisterCodegenUnboxedKernels.cpp": "$unboxed_kernels",
    "RegisterDispatchKeyCustomOps.cpp": "$static_init_dispatch_registrations",
    "RegisterSchema.cpp": "$aten_schema_registrations\n$schema_registrations",
}


def write_templates(folder):
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    for name, text in _TEMPLATES.items():
        (folder / "templates" / name).write_text(text)
    return folder


def flags_for(out, templates="."):
    return ["-s", templates, "-d", out, "--tags-path", peer.TAGS_YAML, "--aten-yaml-path", peer.ATEN_YAML]


def peer_command(out, templates, *flags):
    return list(map(str, [sys.executable, "-m", "executorch.codegen.gen", *flags_for(out, templates), *flags]))


def generate_with_peer(out, *flags):
    done = subprocess.run(peer_command(out, write_templates(out.parent), *flags), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def generate(out, *flags):
    assert main(["executorch", *map(str, [*flags_for(out), *flags])]) == 0
    return out


def compiler(*flags):
    warnings = ["-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]
    defines = ["-DC10_USING_CUSTOM_GENERATED_MACROS", "-DET_EVENT_TRACER_ENABLED"]
    return [os.environ.get("CXX", "g++"), "-std=c++17", *warnings, *defines, *INCLUDES, *flags]


def build(out, sources, *libraries):
    linked = [f"-L{ROOT}/lib", f"-Wl,-rpath,{ROOT}/lib", *libraries, "-lexecutorch"]
    toolchain.run(*compiler(f"-I{out}"), *sources, *linked, "-o", out / "program")
    return out / "program"
