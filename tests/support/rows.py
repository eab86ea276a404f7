"""Compares a built `formula:` with its text in eager PyTorch."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode


def results_of(function, case, arguments):
    """Calls an operator on copies of what it updates. Returns its results, and then those copies."""
    copies = {own.name: arguments[own.name].clone() for own in case.arguments if own.is_mutable}
    result = function(**arguments | copies)
    return [*(result if isinstance(result, tuple) else [] if result is None else [result]), *copies.values()]


def gradients(results, leaves, create_graph=False):
    """Returns the gradients of a weighted sum of the results, with zeros for the tensors that do not reach it."""
    results = [result.double() for result in results if result.requires_grad]
    total = sum((result * torch.arange(1, result.numel() + 1).view(result.shape).cos()).sum() for result in results)
    if not results:
        return [torch.zeros_like(leaf) for leaf in leaves]
    return torch.autograd.grad(total, leaves, create_graph=create_graph, materialize_grads=True)


def assert_like_eager(function, case, arguments, tolerance=2e-5):
    tensors = [value for value in arguments.values() if torch.is_tensor(value)]
    leaves = [tensor.requires_grad_() for tensor in tensors if tensor.is_floating_point()]
    expected = case.eager(arguments)
    with torch.no_grad():  # an update is then made in place, and not through a copy
        assert_close(results_of(function, case, arguments), expected, tolerance)
    actual = results_of(function, case, arguments)
    assert_close(actual, expected, tolerance)
    assert_close(gradients(actual, leaves), gradients(expected, leaves), tolerance)


def assert_close(actual, expected, tolerance):
    for got, wanted in zip(actual, expected, strict=True):
        bounds = {"rtol": tolerance, "atol": tolerance} if wanted.dtype in (torch.float32, torch.float64) else {}
        torch.testing.assert_close(got, wanted, equal_nan=True, **bounds)


class unfused(TorchDispatchMode):
    """Runs each formula as it runs on a device that has no kernel for it."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "aten":
            return operator(*args, **kwargs or {})
        with self:
            return operator._op_dk(torch.DispatchKey.CompositeExplicitAutograd, *args, **kwargs or {})
