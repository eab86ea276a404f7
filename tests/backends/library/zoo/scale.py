"""Has the name of an operator, and is imported by its sibling."""


def save_factors(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def backward(ctx, grad):
    x, by = ctx.saved_tensors
    return grad * by, grad * x
