"""Checks a build of the library of test_targets.py. Its arguments are the build and the YAML."""

import sys

import torch

import schemac
from harness import eager

library, source = sys.argv[1:]
torch.ops.load_library(library)
ops = torch.ops.targets
theirs = {operator.name.name: eager.of(operator) for operator in schemac.analyze(source).operators[:4]}
torch.manual_seed(0)

x, y = (torch.rand(2, 1003) * 0.8 + 0.1).requires_grad_()
got, expected = ops.every(x, y), theirs["every"](x.double(), y.double())
torch.testing.assert_close(got, expected.float())
for wanted in ((x, y), y):
    gradients = [torch.autograd.grad(result.sum(), wanted, retain_graph=True) for result in (got, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)

x = x.detach()
torch.testing.assert_close(ops.every(x, torch.tensor(0.5)), ops.every(x, torch.full_like(x, 0.5)))
for values in (x.bfloat16()[::2], (x * 9).long()):
    expected = [result.to(values.sigmoid().dtype) for result in theirs["pair"](values.float(), 2.5)]
    torch.testing.assert_close(list(ops.pair(values, 2.5)), expected)
outs = [torch.empty_like(x, dtype=torch.float64) for _ in range(2)]
ops.pair.out(x, 0.5, out0=outs[0], out1=outs[1])
torch.testing.assert_close([out.float() for out in outs], list(theirs["pair"](x, 0.5)))

weights = torch.linspace(-1, 1, 99).bfloat16().clamp(-0.1, 0.1).requires_grad_()
clipped = ops.bounded(weights, 0.1)
assert torch.equal(clipped, weights)
gradients = [torch.autograd.grad(result.sum(), weights) for result in (clipped, weights.clamp(-0.1, 0.1))]
torch.testing.assert_close(*gradients)

for dtype in (torch.float16, torch.bfloat16):  # every value is loaded as it is, and every float rounds as in PyTorch
    values = torch.arange(-(2**15), 2**15).short().view(dtype)
    for scale in (1, 1.001953125, 1.5, 0.3):
        expected = (values.float() * scale).to(dtype)
        torch.testing.assert_close(ops.scaled(values, scale), expected, rtol=0, atol=0, equal_nan=True)

x = torch.cat(
    [torch.arange(-(2**31), 2**31, 4099).int().view(torch.float32), torch.tensor([0, -0.0, 1, -1, torch.inf])]
)
for got, expected in zip(ops.inlined(x), theirs["inlined"](x.double()), strict=True):
    torch.testing.assert_close(got, expected.float(), rtol=4 * 2**-23, atol=2**-126, equal_nan=True)
