"""The runtime with the real NVRTC, and a driver that runs nothing. test_cuda.py runs this."""

import pytest
import torch

from tests.formulas.gpu.cases import CASES
from tests.support.rows import gradients, results_of


@pytest.mark.parametrize(("device", "image"), [(0, "cubins"), (1, "cubins"), (2, "ptx")])
def test_the_driver_gets_machine_code_or_else_ptx(ops, gpu, monkeypatch, device, image):
    monkeypatch.setattr(gpu, "device_of", lambda tensor: device)
    before = gpu.read(image)
    ops.softmax_of(torch.randn(4, 64, dtype=torch.float16))
    assert gpu.read(image) == before + 1


@pytest.mark.parametrize("dtype", [torch.float32, pytest.param(torch.float64, marks=pytest.mark.sweep)], ids=str)
def test_every_function_compiles(ops, gpu, dtype):
    before = gpu.read("cubins")
    ops.every(*torch.ones(2, 8, dtype=dtype))
    assert gpu.read("cubins") == before + 1


@pytest.mark.sweep
@pytest.mark.parametrize("name", CASES)
def test_the_language_compiles(ops, gpu, name):
    arguments = CASES[name].inputs(torch.float32)
    tensors = [value for value in arguments.values() if torch.is_tensor(value)]
    leaves = [tensor.requires_grad_() for tensor in tensors if tensor.is_floating_point()]
    before = gpu.read("cubins") + len(gpu.operators_run)
    gradients(results_of(getattr(ops, name), CASES[name], arguments), leaves)
    assert gpu.read("cubins") + len(gpu.operators_run) > before  # it was compiled, or ran unfused
