"""Integers stay exact, and numbers tie with narrow floats, as they do in eager PyTorch."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.slow
FLOATS = [torch.bfloat16, torch.float16, torch.float32, torch.float64]


def batched(operator):
    """Returns a function that calls the operator under vmap, which runs the unfused form."""

    def call(x, *others):
        return torch.vmap(lambda row: operator(row, *others))(x[None])[0]

    return call


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("start", [0, 2**24, 2**53, 2**63 - 5001, -(2**63)])
def test_positions_are_compared_exactly(ops, dtype, start):
    x, position, n = torch.ones(5000, dtype=dtype, requires_grad=True), torch.arange(5000) + start, start + 1001
    plain = x.detach()
    results = [ops.before(x, position, n), batched(ops.before)(x, position, n), ops.before_(plain.clone(), position, n)]
    results += [ops.before(plain, position, n, out=plain.new_empty(0)), *torch.autograd.grad(results[0].sum(), x)]
    torch.testing.assert_close(results, [(torch.arange(5000) < 1001).to(dtype)] * 5, atol=0, rtol=0)


@settings(max_examples=60)
@given(
    dtype=st.sampled_from([torch.bfloat16, torch.float32]),
    base=st.sampled_from([0, 300, 2**24, 2**53 // 3, 2**53, 2**61, -(2**61)]),
    offsets=st.lists(st.tuples(st.integers(-19, 19), st.integers(-19, 19)), min_size=1, max_size=9),
)
def test_integer_arithmetic_is_exact(ops, dtype, base, offsets):
    a, b = (torch.tensor(offsets) + base).unbind(1)
    x, n = torch.ones(len(offsets), dtype=dtype), base + 1
    expected = [a == b, torch.maximum(a, b) - n, a * 3 + 1 > 9007199254740993, 3 ** (a - b).abs() - n]
    torch.testing.assert_close(ops.counted(x, a, b, n), tuple(value.to(dtype) for value in expected), atol=0, rtol=0)


def test_integers_never_wrap(ops):
    x, small = torch.ones(2), torch.tensor([200, 3], dtype=torch.uint8)
    assert ops.counted(x, small, small, 201)[1].tolist() == [-1, -198]
    huge = torch.tensor([2**62, -(2**62)])
    assert ops.counted(x, huge, huge, 0)[2].tolist() == [1, 0]
    unsigned = torch.tensor([[2**64 - 1, 2**63], [2**64 - 2, 2**63]], dtype=torch.uint64)
    assert ops.counted(x, *unsigned, 0)[0].tolist() == [0, 1]


def test_integer_arguments_are_exact(ops):
    x, n = torch.tensor([2.0, 3.0]), 2**62 + 3
    assert [result.tolist() for result in ops.gap(x, n, n - 1)] == [[2, 3], [1, 1]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("n", [torch.tensor(70_000), torch.tensor(70_000.0), torch.tensor([70_000, 70_001])])
def test_a_divisor_keeps_its_digits_without_a_float_loop(ops, dtype, n):
    x = torch.tensor([1000.0, 3000.0], dtype=dtype, requires_grad=True)
    result = ops.divided(x, n)
    assert torch.equal(result, (x.float() / n).to(dtype))
    assert torch.equal(torch.autograd.grad(result.sum(), x)[0], (torch.ones(2) / n).to(dtype))


def clipped_weights(dtype):
    return torch.linspace(-0.3, 0.3, 101).to(dtype).clamp(-0.1, 0.1).requires_grad_()


def derivatives(function, x):
    """Returns the function's value at `x`, its gradient and its tangent."""
    value = function(x)
    tangent = torch.func.jvp(function, (x.detach(),), (torch.ones_like(x),))[1]
    return value, torch.autograd.grad(value.sum(), x)[0], tangent


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("scale_dtype", [None, torch.float32, torch.float64, torch.int64])
def test_numbers_tie_with_weights_that_were_clipped_to_them(ops, dtype, scale_dtype):
    x = clipped_weights(dtype)
    scale = torch.full_like(x, 2, dtype=scale_dtype)

    def in_eager(x):
        return x.clamp(-0.1, 0.1) * scale + x.maximum(x.new_tensor(-0.1)) + (x.abs() >= 0.1) * 4

    got, expected = derivatives(lambda x: ops.clipped(x, scale, -0.1, 0.1), x), derivatives(in_eager, x)
    torch.testing.assert_close(got, expected, atol=0.02, rtol=0.01)


def test_0d_bounds_tie_as_numbers_do(ops):
    x, bounds = clipped_weights(torch.bfloat16), (torch.tensor(-0.1), torch.tensor(0.1))
    got, expected = derivatives(lambda x: ops.between(x, *bounds), x), derivatives(lambda x: x.clamp(*bounds), x)
    torch.testing.assert_close(got, expected, atol=0, rtol=0)


def test_a_number_that_half_would_lose_still_counts(ops):
    x = torch.zeros(3, dtype=torch.float16)
    for call in (ops.clipped, batched(ops.clipped)):
        assert call(x, x, -1e-8, 1e-8).tolist() == [0, 0, 0]
