"""Compares every variant of each kind of operator with eager PyTorch, over layouts, broadcasts and mixed dtypes."""

from functools import partial

import pytest
import torch
from hypothesis import given
from torch.testing import assert_close

from tests.support import layouts

pytestmark = pytest.mark.slow


def without_casting(call, dtype):
    """Only a ufunc writes to an `out` of another dtype than its result's."""
    return call if call.out is None else call._replace(out=call.out.to(dtype))


@given(call=layouts.calls([torch.float32, torch.float64, torch.bfloat16, torch.int64]))
def test_a_ufunc(zoo, call):
    a, b = call.first.double(), call.second.double()
    expected = ((a + 2 * b) * (a - b) + a * a).to(torch.result_type(call.first, call.second))
    layouts.check_variants(call, zoo.mix, zoo.mix_, expected)


@pytest.mark.parametrize("symbolic", [False, True])
@given(call=layouts.calls([torch.float32, torch.float64]))
def test_a_structured_operator(zoo, symbolic, call):
    expected = (call.first - call.second).to(call.first.dtype)
    variants = [partial(variant, symbolic=symbolic) for variant in (zoo.gap, zoo.gap_)]
    layouts.check_variants(without_casting(call, expected.dtype), *variants, expected)


@given(call=layouts.calls([torch.float32, torch.float64, torch.int64]))
def test_a_plain_operator(zoo, call):
    expected = call.first - call.second
    layouts.check_variants(without_casting(call, expected.dtype), zoo.minus, zoo.minus_, expected)


def test_a_resized_output_of_a_ufunc_follows_its_inputs(zoo):
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert_close(zoo.mix(x, x, out=torch.empty(0)), x * x, check_stride=True)


@pytest.mark.parametrize("symbolic", [False, True])
def test_an_output_gets_the_memory_format_of_meta_unless_it_has_its_shape(zoo, symbolic):
    x, y = torch.randn(2, 2, 3, 4, 5)
    channels_last = (x - y).contiguous(memory_format=torch.channels_last)
    assert_close(zoo.gap(x, y, symbolic), channels_last, check_stride=True)
    assert_close(zoo.gap(x, y, symbolic, out=torch.empty(0)), channels_last, check_stride=True)
    assert_close(zoo.gap(x, y, symbolic, out=torch.empty_like(x)), x - y, check_stride=True)
    assert zoo.gap(x.to("meta"), y.to("meta"), symbolic).stride() == channels_last.stride()
