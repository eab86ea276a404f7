"""python run.py FOLDER: exports a model with a custom operator, and runs it on ExecuTorch's runtime."""

import subprocess
import sys
from pathlib import Path

import executorch.exir
import torch

import schemac

HERE, BUILD = Path(__file__).parent, Path(sys.argv[1]).resolve()
EXECUTORCH = Path(executorch.exir.__file__).parent.parent

result = schemac.compile(HERE / "ops.yaml", ["executorch"], BUILD)

# Export traces the functional operator, and then swaps in the out variant.
library = torch.library.Library("demo", "DEF")
library.define(str(result.library.find("demo::scale_shift.out").schema))
library.define("scale_shift(Tensor x, float scale, Scalar shift) -> Tensor")
library.impl("scale_shift", lambda x, scale, shift: x * scale + shift, "CompositeExplicitAutograd")


class Model(torch.nn.Module):
    def forward(self, floats, doubles):
        return -torch.ops.demo.scale_shift(floats, 2.0, 1), torch.ops.demo.scale_shift(doubles, 0.5, 0.25)


exported = torch.export.export(Model(), (torch.ones(2, 2), torch.ones(2, 2, dtype=torch.float64)))
(BUILD / "model.pte").write_bytes(executorch.exir.to_edge(exported).to_executorch().buffer)

includes = [BUILD, EXECUTORCH / "include", EXECUTORCH / "include/executorch/runtime/core/portable_type/c10"]
sources = [HERE / "main.cpp", HERE / "kernels.cpp", BUILD / "RegisterCodegenUnboxedKernelsEverything.cpp"]
flags = ["-std=c++17", "-DC10_USING_CUSTOM_GENERATED_MACROS", *(f"-isystem{folder}" for folder in includes)]
runtime = [f"-L{EXECUTORCH}/lib", f"-Wl,-rpath,{EXECUTORCH}/lib", "-lexecutorch"]
subprocess.run(["g++", *flags, *sources, *runtime, "-o", BUILD / "main"], check=True)
subprocess.run([BUILD / "main", BUILD / "model.pte"], check=True)
