"""Makes one transformers Llama run the fused kernels. Its weights and all other models stay as they are."""

import inspect
from types import FunctionType

import torch.nn.functional as F
from transformers.models.llama import modeling_llama as stock

from .kernels import add_rms_norm, cross_entropy, rms_norm, rope, swiglu


class RMSNorm(stock.LlamaRMSNorm):
    def forward(self, hidden_states):
        return rms_norm(hidden_states, self.weight, self.variance_epsilon)


class MLP(stock.LlamaMLP):
    def forward(self, x):
        return self.down_proj(swiglu(self.gate_proj(x), self.up_proj(x)))


class DecoderLayer(stock.LlamaDecoderLayer):
    def forward(self, hidden_states, **kwargs):
        attended, _ = self.self_attn(self.input_layernorm(hidden_states), **kwargs)
        norm = self.post_attention_layernorm
        normed, residual = add_rms_norm(attended, hidden_states, norm.weight, norm.variance_epsilon)
        return residual + self.mlp(normed)


def rotate(query, key, cos, sin):
    cos, sin = cos.unsqueeze(1), sin.unsqueeze(1)  # all heads share them
    return rope(query, cos, sin), rope(key, cos, sin)


def with_globals(function, **replacements):
    """Returns a copy of a function in which some global names have other values."""
    function = inspect.unwrap(function)
    names = function.__globals__ | replacements
    del names["__name__"]  # or torch.compile would look the names up in the original module
    return FunctionType(function.__code__, names, argdefs=function.__defaults__, closure=function.__closure__)


class Attention(stock.LlamaAttention):
    forward = with_globals(stock.LlamaAttention.forward, apply_rotary_pos_emb=rotate)


def next_token_loss(logits, labels, num_items_in_batch=None, ignore_index=-100, shift_labels=None, **_):
    """Returns the mean loss of predicting each next token, without a float32 copy of the logits."""
    targets = F.pad(labels[..., 1:], (0, 1), value=ignore_index) if shift_labels is None else shift_labels
    targets = targets.flatten().to(logits.device)
    total = cross_entropy(logits.flatten(0, -2), targets, ignore_index=ignore_index).sum()
    return total / ((targets != ignore_index).sum() if num_items_in_batch is None else num_items_in_batch)


FUSED = {fused.__base__: fused for fused in (RMSNorm, MLP, DecoderLayer, Attention)}


def patch(model):
    """Changes a `LlamaForCausalLM` in place, and returns it."""
    if not isinstance(model, stock.LlamaForCausalLM) or model.config.hidden_act != "silu":
        raise ValueError("only a LlamaForCausalLM whose activation is silu can be patched")
    for module in model.modules():
        if type(module) in FUSED:
            module.__class__ = FUSED[type(module)]
    model.loss_function = next_token_loss
    return model
