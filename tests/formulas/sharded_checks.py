"""Compares formulas on DTensors with the same calls on whole tensors. test_anywhere.py runs this.

Four threads are the ranks of a mesh of 2 by 2, so collectives really move values. No size divides evenly.
"""

import logging
import os
import random as choices
import threading
import traceback

import formulas
import torch
from calls import CALLS, random, with_gradients
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, init_device_mesh
from torch.testing import assert_close
from torch.testing._internal.distributed.multi_threaded_pg import _install_threaded_pg

SHAPE = (3, 3, 5)
CASES = [(call, random(SHAPE, SHAPE, SHAPE)) for name, call in CALLS.items() if name not in ("in place", "keywords")]
CASES += [
    (lambda ops, x, weight: (ops.norm(x, weight),), random(SHAPE, (5,))),
    (lambda ops, x, weight: ops.parts(x, weight), random(SHAPE, (3, 1, 5))),
    (lambda ops, x, weight: ops.parts(x, weight), random(SHAPE, (5,))),
    (lambda ops, x, bias: (ops.share(x, bias),), random((5,), SHAPE)),
    (lambda ops, x, scale: (ops.swiglu(x, scale),), random(SHAPE, ())),
    (lambda ops, x, target: (ops.loss(x, target, 2.0),), [*random((3, 5)), torch.tensor([4, 0, 2])]),
]


def distributed(tensor, mesh, chooser, may_be_partial):
    options = [Replicate(), *map(Shard, range(tensor.dim()))]
    options += [Partial()] if may_be_partial and tensor.is_floating_point() else []
    placements = [chooser.choice(options) for _ in range(mesh.ndim)]
    shares = tensor / 2 ** placements.count(Partial()) if Partial() in placements else tensor
    whole = DTensor.from_local(shares, mesh, [own if own.is_partial() else Replicate() for own in placements])
    return whole.redistribute(mesh, placements).detach()


def check_rank(rank, store):
    torch.distributed.init_process_group("threaded", rank=rank, world_size=4, store=store)
    mesh, chooser = init_device_mesh("cpu", (2, 2)), choices.Random(0)
    for call, tensors in CASES * 2:
        writes = call in (CALLS["lists"], CALLS["an update"])
        given = [distributed(tensor, mesh, chooser, not writes) for tensor in tensors]
        expected = with_gradients(call, formulas, [tensor.clone() for tensor in tensors])
        actual = [tensor.full_tensor() for tensor in with_gradients(call, formulas, given)]
        assert_close(actual, expected)
        if writes:
            with torch.no_grad():
                results = [tensor.full_tensor() for tensor in call(formulas, *given)]
            assert_close(results, expected[: len(results)])


def fail(failure):
    traceback.print_exception(failure.exc_value)
    os._exit(1)  # the other ranks are waiting for this one


logging.disable(logging.WARNING)
threading.excepthook = fail
torch._C._distributed_c10d._set_thread_isolation_mode(True)
_install_threaded_pg()
shared_store = torch.distributed.HashStore()
threads = [threading.Thread(target=check_rank, args=(rank, shared_store)) for rank in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("done")
