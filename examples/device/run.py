"""Builds the device and uses it. Run it as `python run.py BUILD_FOLDER`."""

import sys
import types
from pathlib import Path

import torch
from torch.utils import cpp_extension

import schemac

HERE, BUILD = Path(__file__).parent, Path(sys.argv[1]).absolute()

generated = schemac.compile(HERE / "npu.yaml", ["registration"], out=BUILD).files
sources = [HERE / "device.cpp", HERE / "kernels.cpp", *(BUILD / path for path in generated if path.endswith(".cpp"))]
# As one unit, PyTorch's headers are read once.
(BUILD / "npu.cpp").write_text("".join(f'#include "{path}"\n' for path in sources))
cpp_extension.load(
    "npu", [str(BUILD / "npu.cpp")], extra_include_paths=[str(BUILD)], build_directory=BUILD, is_python_module=False
)
torch.utils.rename_privateuse1_backend("npu")
torch._register_device_module("npu", types.ModuleType("npu"))

x = torch.tensor([1.0, 2.0, 3.0]).to("npu")
print(x.add(x, alpha=2).cpu(), x.clone().cumsum_(0).cpu(), torch.ops.aten.npu_square(x).cpu())
