"""Every variant of a formula beside eager PyTorch, over layouts, memory formats, broadcasts and dtype mixes."""

import pytest
import torch
from hypothesis import given

from tests.support import layouts

pytestmark = pytest.mark.slow
DTYPES = [torch.float32, torch.float64, torch.bfloat16, torch.float16, torch.int64, torch.int8, torch.bool]


@given(call=layouts.calls(DTYPES))
def test_every_variant_agrees_with_eager(ops, call):
    dtype = torch.sigmoid(call.first * call.second).dtype
    gate, up = call.first.double(), call.second.double()
    layouts.check_variants(call, ops.swiglu, ops.swiglu_, (gate * gate.sigmoid() * up).to(dtype))


@pytest.mark.parametrize("requires_grad", [False, True])
def test_an_in_place_variant_may_write_several_tensors(ops, requires_grad):
    leaves = torch.rand(2, 20, requires_grad=requires_grad)
    x, y = (row.clone() for row in leaves)
    ops.mixed_(x, y, 2)
    expected = leaves[0] * leaves[1], (leaves[0] + leaves[1]) / -2
    torch.testing.assert_close((x, y), expected)
    if requires_grad:
        torch.testing.assert_close(*(torch.autograd.grad(sum(pair).sum(), leaves) for pair in ((x, y), expected)))


def test_an_integer_zero_has_no_sign(ops):
    one = torch.ones(1)
    assert ops.mixed(one, one, 0)[1].item() == ((one + one) / -0).item() == torch.inf


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_none_is_no_tensor(ops, device):
    x, mixed = torch.ones(3, device=device), torch.ops.formulas.mixed
    with pytest.raises(RuntimeError, match="a tensor for `y`"):
        mixed.default(x, None)
    with pytest.raises(RuntimeError, match="a tensor for `out1`"):
        mixed.out(x, x, out0=x.clone(), out1=None)


@pytest.mark.parametrize("dtype", [torch.uint4, torch.float4_e2m1fn_x2, torch.bits8])
def test_a_dtype_without_conversions_is_refused(ops, dtype):
    with pytest.raises(RuntimeError):
        ops.swiglu(torch.ones(4), torch.empty((), dtype=dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_two_results_cannot_share_memory(ops, dtype):
    x, out = torch.ones(4), torch.empty(4, dtype=dtype)
    with pytest.raises(RuntimeError, match="single memory location"):
        ops.mixed(x, x, out=(out, out))
