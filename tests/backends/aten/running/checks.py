"""Checks of the generated kernels that OpInfo's samples do not cover. Run as `checks.py CHECK LIBRARY...`."""

import sys

import pytest
import torch
from torch.func import functionalize
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import schemac

aten = torch.ops.aten


def load():
    for library in sys.argv[2:]:
        torch.ops.load_library(library)


def out_variants_write_their_inputs():
    def normalize(x, mean, variance, out, saved_mean, saved_scale):
        outs = {"out": out, "save_mean": saved_mean, "save_invstd": saved_scale}
        aten._native_batch_norm_legit.out(x, None, None, mean, variance, True, 0.1, 1e-5, **outs)

    def arguments():
        return [torch.arange(6.0).view(3, 2), torch.zeros(2), torch.ones(2), *map(torch.zeros, [(3, 2), 2, 2])]

    load()
    eager, functional = arguments(), arguments()
    normalize(*eager)
    functionalize(normalize)(*functional)
    assert_close(functional, eager, rtol=0, atol=0)

    scale, tracker, out = torch.ones(1), torch.zeros(1, dtype=torch.int32), torch.empty(0)
    aten._amp_update_scale.out(scale, tracker, torch.zeros(1), 2.0, 0.5, 5, out=out)
    assert (tracker.item(), out.item()) == (1, 1.0)


def views():
    """Checks that traces equal those of libtorch's kernels, down to symbolic sizes and the order of nodes."""

    def program(x, y):
        x.t()[0].add_(y[: x.shape[0]])
        left, right = x.split(2, dim=1)
        right.mul_(left[0].view(-1)[0])
        x.unbind()[1].zero_()
        z = x.clone()
        z.as_strided((2,), (1,)).fill_(7)
        z.transpose_(0, 1)
        return z.expand(2, *z.shape), torch.add(left, right, out=left)

    def traces():
        arguments = torch.arange(12.0).view(3, 4), torch.ones(5)
        return [
            make_fx(functionalize(program, remove=remove), tracing_mode=mode)(*map(torch.clone, arguments)).code
            for remove in ("mutations", "mutations_and_views")
            for mode in ("real", "symbolic")
        ]

    stock = traces()
    load()
    assert traces() == stock
    assert "slice_scatter" in stock[0]
    assert "t_copy" in stock[2]


def plain_and_functional():
    load()
    plain = torch.zeros(2)
    with pytest.raises(RuntimeError, match="mutating a non-functional tensor with a functional tensor"):
        functionalize(lambda x: plain.add_(x))(torch.ones(2))
    with pytest.raises(RuntimeError, match="shape"):
        functionalize(lambda x, y: x.add_(y))(torch.ones(1), torch.ones(3))
    with torch._C._IncludeDispatchKeyGuard(torch._C.DispatchKey.Functionalize):
        assert plain.view(1, 2).t_().add_(1).tolist() == [[1], [1]]
    assert plain.tolist() == [1, 1]


def dtype_of_out():
    load()
    halves, out = torch.full((3,), 0.5), torch.zeros(3, dtype=torch.int64)
    assert functionalize(lambda x, out: torch.cumsum(x, 0, out=out))(halves, out).tolist() == [0, 0, 0]


def mirrored_schemas():
    load()
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("mirror::")]
    assert len(names) == len(schemac.analyze(schemac.installed_torch_yaml()).operators) + 1  # the template has its own
    for name in names:
        base, _, overload = name.removeprefix("mirror::").partition(".")
        ours, theirs = (torch._C._get_schema(f"{space}::{base}", overload) for space in ("mirror", "aten"))
        assert str(ours).removeprefix("mirror") == str(theirs).removeprefix("aten")
        tags = [torch._C._get_operation_overload(f"{space}::{base}", overload)[2] for space in ("mirror", "aten")]
        assert tags[0] == tags[1], name


globals()[sys.argv[1]]()
print("passed")
