"""What the ufuncs of ops.yaml must compute on any device. Run as `checks.py LIBRARY DEVICE CHECK...`."""

import ctypes
import sys

import pytest
import torch

_, library, DEVICE, *names = sys.argv
torch.ops.load_library(library)
torch.manual_seed(0)
ops = torch.ops.uf


def random(*shape, dtype=torch.float32):
    """Returns multiples of 1/8, so that float computes each formula exactly and only the last rounding shows."""
    return (torch.randint(-40, 40, shape) / (8 if dtype.is_floating_point else 1)).to(DEVICE, dtype)


def mix(a, b, k=2):
    return (a + k * b) * (a - b) + a * a


def values():
    for dtype in (torch.float32, torch.int64):
        for size in (0, 1, 7, 67, 100_003):
            a, b = random(size, dtype=dtype), random(size, dtype=dtype)
            assert torch.equal(ops.mix(a, b, k=3), mix(a, b, 3))
    a, b = random(70), random(70)
    assert torch.equal(ops.gap(a, b), a - b)
    assert torch.equal(ops.flip(a > 0), a <= 0)
    assert torch.equal(ops.flip(a.half()), 1 - a.half())


def layouts():
    a, b = random(40, 70), random(70, 40)
    for left, right in [(a, b.t()), (a[::2, 1::3], a[:20, :23]), (a, b[:, :1].t()), (a, a[:, :1]), (a.long(), a)]:
        assert torch.equal(ops.mix(left, right), mix(left, right))


def rounds_once():
    for dtype in (torch.float16, torch.bfloat16):
        a, b = random(1003, dtype=dtype), random(1003, dtype=dtype)
        once = mix(a.float(), b.float(), 1.25).to(dtype)
        assert not torch.equal(once, mix(a, b, 1.25))
        assert torch.equal(ops.mix(a, b, k=1.25), once)
        assert torch.equal(ops.mix(a[::2], b[::2], k=1.25), once[::2])


def any_arity():
    for dtype in (torch.float64, torch.bfloat16):
        a, b, c, d = (random(131, dtype=dtype) for _ in range(4))
        exact = a.double() * 3 + b.double() * c - d
        assert torch.equal(ops.poly.four(a, 3, b, c, 0.5, d, True), -(exact + 0.5).to(dtype))
        assert torch.equal(ops.poly.four(a, 3, b, c, None, d, False), exact.to(dtype))


def cpu_scalars():
    for dtype in (torch.float32, torch.bfloat16):
        a, number = random(99, dtype=dtype), torch.tensor(1.5, dtype=dtype)
        assert torch.equal(ops.mix(a, number), mix(a.float(), 1.5).to(dtype))
        assert torch.equal(ops.mix(number, a), mix(1.5, a.float()).to(dtype))


COMPARISONS = [
    lambda x, y: x * (x > 0),
    lambda x, y: (x >= y) + 1,
    lambda x, y: x == y,
    lambda x, y: (x > y).int() - (x < y).int(),
    lambda x, y: -(x != y).int() * y,
    lambda x, y: y * ((x > 0) & (y <= 0)) + ((x < 0) | (y > 0)) + ((x > 0) ^ (y > 0)),
    lambda x, y: ((x > 0) & ~(y > 0)) + 2 * (x < y),
    lambda x, y: x * (2 * x > -y),
    lambda x, y: (x > y) * y,
    lambda x, y: x.maximum(y) * (x.relu() > y.relu()),
    lambda x, y: torch.where((x > y) & (y > 0), x, y),
]


def comparisons():
    for dtype in (torch.float32, torch.bfloat16, torch.int32):
        x, y = random(2, 1003, dtype=dtype)
        if dtype.is_floating_point:
            x[::17], y[::19] = torch.nan, torch.inf
        for form, reference in enumerate(COMPARISONS):
            expected = reference(x, y).to(dtype)
            torch.testing.assert_close(ops.compare(x, y, form), expected, atol=0, rtol=0, equal_nan=True)


def complex_comparisons():
    x, y = torch.view_as_complex(torch.randint(2, (2, 131, 2)).float())
    assert torch.equal(ops.compare(x, y, 0), torch.where(x == y, 1, -1).to(x.dtype))


def own_vector_code():
    for dtype in (torch.float32, torch.float16, torch.float64, torch.int32):
        x, y = random(2, 131, dtype=dtype)
        assert torch.equal(ops.larger(x, y), x.maximum(y))
        assert torch.equal(ops.delegating(x.float(), y.float()), x.maximum(y).float())


def refusals():
    with pytest.raises(NotImplementedError, match=r"uf::mix.* not implemented for 'Double'"):
        ops.mix(random(3).double(), random(3))
    with pytest.raises(RuntimeError, match="uf::mix: k must be an integer"):
        ops.mix(random(3).long(), random(3).long(), k=0.5)


def which(dtype, size=67):
    a = random(size, dtype=dtype)
    return ops.which(a, a).unique().tolist()


def cpu_loop_keys():
    assert [which(dtype) for dtype in (torch.float32, torch.int32, torch.int64)] == [[1], [2], [3]]
    assert which(torch.int16) == [2]
    with pytest.raises(NotImplementedError):
        which(torch.int8)
    assert which(torch.float64, 64) == [4]
    assert which(torch.float64) == [3, 4]


def cuda_loop_keys():
    assert [which(dtype) for dtype in (torch.float32, torch.int32, torch.float64)] == [[1], [2], [5]]
    a, number = random(9, dtype=torch.float64), torch.tensor(1.0, dtype=torch.float64)
    assert ops.which(a, number).unique().tolist() == [6]
    assert ops.which(number, a).unique().tolist() == [1]
    assert which(torch.int8) == [2]
    for dtype in (torch.int64, torch.int16):
        with pytest.raises(NotImplementedError):
            which(dtype)


def functors_ran_on_the_host():
    loops = ctypes.c_int64.in_dll(ctypes.CDLL(library), "loops_on_host")
    before, x = loops.value, random(9)
    ops.mix(x, x), ops.flip(x.half()), ops.which(x, x), ops.gap(x, x), ops.compare(x, x, 0)
    ops.poly.four(x.double(), 1, x, x, None, x, False)
    assert loops.value == before + 6


for name in names:
    globals()[name]()
    print(name)
