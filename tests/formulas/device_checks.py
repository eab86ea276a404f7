"""Runs formulas on PyTorch's lazy device, and on one that is made in Python. test_anywhere.py runs this.

Neither can be removed again.
"""

import formulas
import torch
import torch._lazy.ts_backend
from calls import CALLS, random, with_gradients
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

memory = {}  # for each storage of the device, the CPU tensor that holds its values


def on_host(tensor):
    return tensor if tensor.is_cpu else memory[tensor.untyped_storage()]


def empty(size, *_, dtype=None, **options):
    tensor = torch._C._acc.create_empty_tensor(tuple(size), dtype or torch.float32)
    memory[tensor.untyped_storage()] = torch.empty(size, dtype=tensor.dtype)
    return tensor


def copy_from(source, target, non_blocking=False):
    on_host(target).copy_(on_host(source))
    return target


def run_on_host(operator, *args, **kwargs):
    """Runs one of ATen's operators that writes to a tensor, and returns that tensor."""
    assert operator.namespace == "aten", operator
    host_args, host_kwargs = tree_map_only(torch.Tensor, on_host, (args, kwargs))
    operator(*host_args, **host_kwargs)
    return kwargs.get("out", args[0])


_setup_privateuseone_for_python_backend("toy")
fallback, kernels = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL", "PrivateUse1")
fallback.fallback(run_on_host, "PrivateUse1")
kernels.impl("empty.memory_format", empty)
kernels.impl("empty_strided", empty)
kernels.impl("_copy_from", copy_from)
kernels.impl("expand", lambda tensor, size: copy_from(tensor, empty(size, dtype=tensor.dtype)))

torch.manual_seed(0)
on_cpu = [torch.rand(3, 4).requires_grad_() for _ in range(3)]
on_device = [tensor.detach().to("toy:0").requires_grad_() for tensor in on_cpu]


def results_and_gradients(p, g, v):
    results = [formulas.swiglu(p, g), *formulas.adam(p, g, v, 0.9, 2)]
    gradients = torch.autograd.grad(results, (p, g, v), [torch.ones_like(p)] * 3)
    with torch.no_grad():
        written = [p.clone(), torch.empty_like(p), torch.empty_like(p), torch.empty_like(p)]
        formulas.swiglu_(written[0], g)
        formulas.swiglu(p, g, out=written[1])
        formulas.adam(p, g, v, 0.9, 2, out=written[2:])
    return [*results, *gradients, *written]


for actual, expected in zip(results_and_gradients(*on_device), results_and_gradients(*on_cpu), strict=True):
    assert actual.device.type == "toy"
    assert_close(actual.cpu(), expected)

torch._lazy.ts_backend.init()
for name, call in CALLS.items():
    tensors = random(*[(3, 4)] * 3)
    on_lazy = with_gradients(call, formulas, [tensor.to("lazy") for tensor in tensors])
    assert {tensor.device.type for tensor in on_lazy} == {"lazy"}, name
    assert_close([tensor.cpu() for tensor in on_lazy], with_gradients(call, formulas, tensors))
print("done")
