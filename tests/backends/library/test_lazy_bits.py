"""Conjugate and negative views, passed to kernels that read and write raw memory."""

import contextlib

import pytest
import torch
from torch.testing import assert_close

pytestmark = pytest.mark.slow
VIEWS = {"conjugate": torch.conj, "negative": torch._neg_view, "both": lambda x: torch._neg_view(x.conj())}


@pytest.fixture(params=VIEWS)
def view(request):
    return VIEWS[request.param]


@pytest.fixture(params=[contextlib.nullcontext, torch.inference_mode], ids=["normal", "inference"])
def any_mode(request):
    with request.param():
        yield


def numbers(*shape):
    return torch.randn(shape or (5,), dtype=torch.complex64)


@pytest.mark.usefixtures("any_mode")
@pytest.mark.parametrize("lazy", [[0], [1], [2], [4], range(5)], ids=["out", "input", "optional", "list", "all"])
def test_a_void_operator_writes_through_views(zoo, view, lazy):
    tensors = [view(numbers()) if index in lazy else numbers() for index in range(5)]
    out, x, also, *more = tensors
    expected = x.clone()
    assert zoo.fill(out, x, also, more) is None
    assert_close(tensors, [expected] * 5)


def test_a_view_that_is_passed_twice_is_written_once(zoo, view):
    q, x = view(numbers()), numbers()
    expected = q + x - x
    zoo.both(q, q, x)
    assert_close(q, expected)


@pytest.mark.usefixtures("any_mode")
@pytest.mark.parametrize("size", [5, 0], ids=["fitting", "resized"])
@pytest.mark.parametrize("lazy", [0, 1], ids=["first", "second"])
def test_either_output_can_be_a_view(zoo, view, lazy, size):
    x, outs = numbers(), [numbers(size), numbers(size)]
    outs[lazy] = view(outs[lazy])
    results = torch.ops.zoo.twins.out(x, left=outs[0], right=outs[1])
    assert list(map(id, results)) == list(map(id, outs))
    assert_close(outs, [x, x])


def test_a_structured_operator_and_generated_variants(zoo, view):
    x, y = view(numbers()), view(numbers())
    for function, in_place in [(zoo.gap, zoo.gap_), (zoo.minus, zoo.minus_)]:
        out, target = view(numbers(0)), view(view(x).clone())
        assert function(x, y, out=out) is out
        assert in_place(target, y) is target
        assert_close([function(x, y), out, target], [x - y] * 3)


def test_a_returned_argument_is_the_callers_view(zoo, view):
    q, k = view(numbers()), view(numbers())
    expected = -q
    result = torch.ops.zoo.second(q, k)
    assert result is k
    assert zoo.second(q.clone().neg(), k) is k
    assert_close([q, k], [expected, expected])


@pytest.mark.usefixtures("any_mode")
def test_tensors_in_containers_are_resolved(zoo, view):
    x, y = view(numbers()), numbers()
    assert_close(zoo.first_of([x, None]), x)
    assert_close(zoo.deep({"x": x}, [[y]]), x + y)
    assert_close(zoo.deep({"x": y}, [[x], []]), x + y)


@pytest.mark.usefixtures("any_mode")
def test_implicit_composites(zoo, view):
    out, x, rows = view(numbers()), view(numbers()), view(numbers(3, 5))
    zoo.fill_from_first(out, [x, None])
    assert_close(out, x)
    row = zoo.row(rows, [torch._neg_view(torch.tensor(-1))])
    assert_close(row, rows[1])
    assert row.data_ptr() == rows[1].data_ptr()


def test_the_callers_containers_keep_their_views(zoo):
    """The caller is a C++ kernel, since Python hands over copies of its containers."""
    assert zoo.keeps_containers(numbers())


def test_only_written_views_get_a_new_version(zoo, view):
    out, x, also, listed = tensors = [view(numbers()) for _ in range(4)]
    zoo.fill(out, x, also, [listed])
    assert [tensor._version > 0 for tensor in tensors] == [True, False, True, True]


@pytest.mark.parametrize("made", ["outside", "inside"])
def test_compile(zoo, view, made):
    def run(out, x, listed):
        if made == "inside":
            out, x, listed = view(out), view(x), view(listed)
        zoo.fill(out, x, None, [listed])
        return out + listed

    torch._dynamo.reset()
    tensors = [view(numbers()) if made == "outside" else numbers() for _ in range(3)]
    expected = tensors[1].clone()
    result = torch.compile(run, fullgraph=True, backend="aot_eager")(*tensors)
    assert_close(tensors, [expected] * 3)
    assert_close(result, 2 * (view(expected) if made == "inside" else expected))
