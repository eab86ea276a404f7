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
