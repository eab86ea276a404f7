"""Calls of the formulas in ops.yaml, which the tests make on subclasses, on other devices and under tracing."""

import torch


def decay(ops, a, b, c):
    copy = a.clone()
    return ops.decay(copy, b, 0.5), copy


def descend(ops, a, b, c):
    copies = [a.clone(), b.clone()]
    ops.descend(copies, [b, c], 2, 0.1, 0.5)
    return tuple(copies)


# Each takes the library and three tensors of one shape, and returns a tuple.
POINTWISE = {
    "two tensors": lambda ops, a, b, c: (ops.swiglu(a, b),),
    "two results": lambda ops, a, b, c: tuple(ops.adam(a, b, c, 0.9, 2)),
    "an unused result": lambda ops, a, b, c: ops.adam(a, b, c, 0.9, 2)[:1],
    "keywords": lambda ops, a, b, c: (ops.huber(a, b, c > 0.5, delta=0.25, halve=True),),
    "a keyword tensor": lambda ops, a, b, c: (ops.raised(a, by=b),),
    "in place": lambda ops, a, b, c: (ops.swiglu_(a.clone(), b),),
    "an untaken branch": lambda ops, a, b, c: (ops.root(a - 0.6),),
    "lists": descend,
}
ROWS = {
    "rows": lambda ops, a, b, c: (ops.norm(a, b),),
    "an untaken branch in a row": lambda ops, a, b, c: (ops.row_root(a - 0.6),),
    "an integer result": lambda ops, a, b, c: ops.parts(a, b),
    "an unused result of rows": lambda ops, a, b, c: ops.parts(a, b)[2:],
    "a width and an optional": lambda ops, a, b, c: (ops.share(a), ops.share(a, b)),
    "an update": decay,
}
CALLS = POINTWISE | ROWS


def random(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.rand(shape, generator=generator) + 0.1 for shape in shapes]


def with_gradients(call, ops, tensors):
    """Returns the results of a call, and then the gradients of the tensors that it used."""
    leaves = [tensor.requires_grad_() for tensor in tensors if tensor.is_floating_point()]
    results = call(ops, *tensors)
    floating = [result for result in results if result.is_floating_point()]
    gradients = torch.autograd.grad(floating, leaves, [result.detach() * 2 for result in floating], allow_unused=True)
    return [*results, *[gradient for gradient in gradients if gradient is not None]]
