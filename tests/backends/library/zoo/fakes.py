import torch

from .scale import backward, save_factors


@torch.library.register_fake("zoo::scale.Tensor")
def _(x, by):
    return x * by


@torch.library.register_fake("zoo::scale.Scalar")
def _(x, by=3):
    return x * by


torch.library.register_autograd("zoo::scale.Tensor", backward, setup_context=save_factors)
