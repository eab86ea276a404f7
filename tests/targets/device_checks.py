"""Runs the example device, and then checks the functional, in-place and out variants of its structured kernels."""

import runpy
from pathlib import Path

import pytest
import torch

runpy.run_path(str(Path(__file__).parents[2] / "examples/device/run.py"))

a, b = torch.rand(3, 4), torch.rand(4)
x, y = a.to("npu"), b.to("npu")
for run in (
    lambda x, y: torch.add(x, y, alpha=3),
    lambda x, y: x.clone().add_(y),
    lambda x, y: torch.add(x.t(), 2, out=x.new_empty(0)),
    lambda x, y: torch.cumsum(x, -1, dtype=torch.float64),
    lambda x, y: torch.cumsum(x, 0, out=x.new_empty(4, 3).t()),
):
    result, expected = run(x, y), run(a, b)
    assert (result.device.type, result.stride()) == ("npu", expected.stride())
    assert torch.equal(result.cpu(), expected)

with pytest.raises(RuntimeError, match="doesn't match the broadcast shape"):
    y.add_(x)
with pytest.raises(IndexError, match="Dimension out of range"):
    x.cumsum(2)
with pytest.raises(RuntimeError, match="same device"):
    x.add(b)
print("passed")
