import torch


@torch.library.register_fake("zoo::scale.Tensor")
def _(x, by):
    return x * by


@torch.library.register_fake("zoo::scale.Scalar")
def _(x, by=3):
    return x * by


def save_factors(ctx, inputs, output):
    ctx.save_for_backward(*inputs)


def backward(ctx, grad):
    x, by = ctx.saved_tensors
    return grad * by, grad * x


torch.library.register_autograd("zoo::scale.Tensor", backward, setup_context=save_factors)
