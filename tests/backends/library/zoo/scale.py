"""A module of the library that has the name of an operator, and that fakes.py imports."""


def save_factors(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def backward(ctx, grad):
    x, by = ctx.saved_tensors
    return grad * by, grad * x
