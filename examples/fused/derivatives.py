"""What PyTorch cannot infer for a handwritten kernel: the shape of its result, and its gradient."""

import torch


@torch.library.register_fake("fused::rms_norm")
def _(x, weight, eps=1e-6):
    return x.new_empty(x.shape)


def save_inputs(ctx, inputs, output):
    x, weight, ctx.eps = inputs
    ctx.save_for_backward(x, weight)


def backward(ctx, grad):
    x, weight = ctx.saved_tensors
    scale = (x.square().mean(-1, keepdim=True) + ctx.eps).rsqrt()
    normed, weighted = x * scale, grad * weight
    grad_x = scale * (weighted - normed * (weighted * normed).mean(-1, keepdim=True))
    return grad_x, (grad * normed).sum_to_size(weight.shape), None


torch.library.register_autograd("fused::rms_norm", backward, setup_context=save_inputs)
