"""The table of the functions that are written in the language of formulas: PyTorch's signature -> the body.

A body has the values and the gradients of PyTorch's function, also at kinks. It can call the primitives whose names
start with `_`. An `assert` that fails at compile time is a mistake of the call. The reader itself handles two
parameters: `dim` must be -1, and `inplace=True` stores the result in the input.
"""

_FLOATS = "assert input.is_floating_point(), '`{}` needs a floating tensor'\n".format
_CAST = "input = input if dtype is None else input.to(dtype)\n"
_SPREAD = "input, dim=None, unbiased=True, keepdim=False, *, correction=None"

_ARITHMETIC = {
    "add(input, other, *, alpha=1)": "input + _times(alpha, other)",
    "sub(input, other, *, alpha=1)": "input - _times(alpha, other)",
    "rsub(input, other, *, alpha=1)": "other - _times(alpha, input)",
    "mul(input, other)": "input * other",
    "div(input, other, *, rounding_mode=None)": """
if rounding_mode is None:
    return input / other
assert rounding_mode == 'floor' or rounding_mode == 'trunc', "`rounding_mode` must be 'floor', 'trunc' or None"
if rounding_mode == 'floor':
    return input // other
if (input * other).is_floating_point():
    return trunc(input / other)
below = input // other
where((below < 0) & (below * other != input), below + 1, below)""",
    "true_divide(input, other)": "input / other",
    "floor_divide(input, other)": "input // other",
    "remainder(input, other)": "input % other",
    "neg(input)": "-input",
    "square(input)": "input ** 2",
    "reciprocal(input)": "1 / input",
    "maximum(input, other)": "max(input, other)",
    "minimum(input, other)": "min(input, other)",
    "addcmul(input, tensor1, tensor2, *, value=1)": "input + _times(value, tensor1) * tensor2",
    "addcdiv(input, tensor1, tensor2, *, value=1)": "input + _times(value, tensor1) / tensor2",
    "lerp(input, end, weight)": """
near, far = input + weight * (end - input), end - (end - input) * (1 - weight)
if _is_tensor(weight):
    return where(abs(weight) < 0.5, near, far)
near if abs(weight) < 0.5 else far""",
    "clamp(input, min=None, max=None)": """
assert min is not None or max is not None, '`clamp` needs `min` or `max`'
if min is None:
    return clamp_max(input, max) if max is not None else input.clone()
clamp_min(input, min) if max is None else _clamp(input, min, max)""",
    "clamp_min(input, min)": """
both = input + min
_clamp(input, min, inf if not _is_tensor(both) or both.is_floating_point() else _limit(both, 'max'))""",
    "clamp_max(input, max)": """
both = input + max
_clamp(input, -inf if not _is_tensor(both) or both.is_floating_point() else _limit(both, 'min'), max)""",
}

_MASKS = {
    "eq(input, other)": "input == other",
    "ne(input, other)": "input != other",
    "lt(input, other)": "input < other",
    "le(input, other)": "input <= other",
    "gt(input, other)": "input > other",
    "ge(input, other)": "input >= other",
    "logical_and(input, other)": "(input != 0) & (other != 0)",
    "logical_or(input, other)": "(input != 0) | (other != 0)",
    "logical_xor(input, other)": "(input != 0) ^ (other != 0)",
    "logical_not(input)": "input == 0",
    "isnan(input)": "input != input",
    "isinf(input)": "(input == inf) | (input == -inf)",
    "isposinf(input)": "input == inf",
    "isneginf(input)": "input == -inf",
    "isfinite(input)": "(input > -inf) & (input < inf)",
    "Tensor.where(input, condition, other)": "where(condition, input, other)",
    "masked_fill(input, mask, value)": "_like(where(mask, value, input), input)",
    "nan_to_num(input, nan=0.0, posinf=None, neginf=None)": """
if not input.is_floating_point():
    return input.clone()
finite = where(input == inf, _limit(input, 'max') if posinf is None else posinf, input)
finite = where(input == -inf, _limit(input, 'min') if neginf is None else neginf, finite)
where(input != input, 0.0 if nan is None else nan, finite)""",
}

_ACTIVATIONS = {
    "relu(input, inplace=False)": "relu(input)",
    "silu(input, inplace=False)": "silu(input)",
    "relu6(input, inplace=False)": "hardtanh(input, 0, 6)",
    "hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False)": (
        "_like(where(input <= min_val, min_val, where(input >= max_val, max_val, input)), input)"
    ),
    "hardsigmoid(input, inplace=False)": "relu6(input + 3) * (1 / 6)",
    "hardswish(input, inplace=False)": "input * hardsigmoid(input)",
    "leaky_relu(input, negative_slope=0.01, inplace=False)": "where(input > 0, input, input * negative_slope)",
    "elu(input, alpha=1.0, inplace=False)": "where(input > 0, input, _times(alpha, expm1(input)))",
    "celu(input, alpha=1.0, inplace=False)": "where(input > 0, input, _times(alpha, expm1(input * (1 / alpha))))",
    "selu(input, inplace=False)": "1.0507009873554805 * elu(input, 1.6732632423543772)",
    "mish(input, inplace=False)": "input * tanh(softplus(input))",
    "softsign(input)": "input / (abs(input) + 1)",
    "tanhshrink(input)": "input - tanh(input)",
    "softplus(input, beta=1.0, threshold=20.0)": (
        "where(input * beta > threshold, input, log1p(exp(input * beta)) * (1 / beta))"
    ),
    "glu(input, dim=-1)": """
assert input.shape[-1] % 2 == 0, '`glu` needs an even width'
value, gate = input.chunk(2, -1)
value * sigmoid(gate)""",
}

_TENSORS = {
    "full_like(input, fill_value, *, dtype=None, device=None)": (
        _CAST + "_check_device(device)\n_filled(input, fill_value)"
    ),
    "zeros_like(input, *, dtype=None, device=None)": "full_like(input, 0, dtype=dtype, device=device)",
    "ones_like(input, *, dtype=None, device=None)": "full_like(input, 1, dtype=dtype, device=device)",
    "empty_like(input, *, dtype=None, device=None)": "full_like(input, 0, dtype=dtype, device=device)",
    "fill_(input, value)": "input.copy_(value)",
    "zero_(input)": "input.copy_(0)",
    "is_complex(input)": "False",  # a call refuses a complex tensor
    "type_as(input, other)": "input.to(other.dtype)",
    "view_as(input, other)": "input.reshape(other.shape)",
    "narrow(input, dim, start, length)": """
size = input.shape[-1]
assert -size <= start and length >= 0, '`narrow` is out of range'
start = start + size if start < 0 else start
assert start + length <= size, '`narrow` is out of range'
input[..., start : start + length]""",
    **{f"Tensor.{name}(input)": f"input.to(torch.{name})" for name in ("float", "double", "half", "bfloat16", "bool")},
    **{f"Tensor.{name}(input)": f"input.to(torch.{name})" for name in ("short", "int", "long")},
    "Tensor.char(input)": "input.to(torch.int8)",
    "Tensor.byte(input)": "input.to(torch.uint8)",
}

_ROWS = {
    "sum(input, dim=None, keepdim=False, *, dtype=None)": (
        _CAST + "_drop(_sum(input) if dtype is None else _like(_sum(input), input), keepdim)"
    ),
    "mean(input, dim=None, keepdim=False, *, dtype=None)": (
        _CAST + _FLOATS("mean") + "_drop(_sum(input) / _count(input), keepdim)"
    ),
    "amax(input, dim=None, keepdim=False)": "_drop(_amax(input), keepdim)",
    "amin(input, dim=None, keepdim=False)": "_drop(_amin(input), keepdim)",
    "any(input, dim=None, keepdim=False)": "_drop(_sum(input != 0) != 0, keepdim)",
    "all(input, dim=None, keepdim=False)": "_drop(_sum(input == 0) == 0, keepdim)",
    f"var_mean({_SPREAD})": """
center = input.mean(-1, True)
lost = correction if correction is not None else 1 if unbiased else 0
offset = input - center
_drop(_sum(offset * offset) / max(_count(input) - lost, 0), keepdim), _drop(center, keepdim)""",
    f"var({_SPREAD})": "var_mean(input, -1, unbiased, keepdim, correction=correction)[0]",
    f"std({_SPREAD})": "_root(var(input, -1, unbiased, keepdim, correction=correction))",
    "_root(square)": "where(square == 0, 0, sqrt(where(square == 0, 1, square)))",
    "norm(input, p='fro', dim=None, keepdim=False, *, dtype=None)": (
        "vector_norm(input, 2 if p == 'fro' else p, -1, keepdim, dtype=dtype)"
    ),
    "torch.linalg.norm(input, ord=None, dim=None, keepdim=False, *, dtype=None)": (
        "vector_norm(input, 2 if ord is None else ord, -1, keepdim, dtype=dtype)"
    ),
    "vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None)": """
x = x if dtype is None else x.to(dtype)
assert x.is_floating_point(), 'a norm needs a floating tensor'
if ord == 2:
    result = _root(_sum(x * x))
elif ord == 1:
    result = _sum(abs(x))
elif ord == inf:
    result = _amax(abs(x))
elif ord == -inf:
    result = _amin(abs(x))
elif ord == 0:
    result = _like(_sum(x != 0), x)
else:
    assert ord > 0, 'the order of a norm must be `-inf`, or not negative'
    total = _sum(where(x == 0, 0, abs(x) ** ord))
    result = where(total == 0, 0, where(total == 0, 1, total) ** (1 / ord))
_drop(result, keepdim)""",
    "normalize(input, p=2.0, dim=1, eps=1e-12)": "input * (1 / vector_norm(input, p, -1, True).clamp_min(eps))",
    "logsumexp(input, dim, keepdim=False)": """
input = input * 1.0
peak = detach(_peak(input))
peak = where(isinf(peak), 0, peak)
_drop(log(_sum(exp(input - peak))) + peak, keepdim)""",
    "softmax(input, dim=None, dtype=None)": (
        _CAST + _FLOATS("softmax") + "powers = exp(input - detach(_peak(input)))\npowers * (1 / _sum(powers))"
    ),
    "log_softmax(input, dim=None, dtype=None)": (
        _CAST + _FLOATS("log_softmax") + "shifted = input - detach(_peak(input))\nshifted - log(_sum(exp(shifted)))"
    ),
    "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5)": """
_normalizes(input, normalized_shape, weight, bias)
offset = input - input.mean(-1, True)
result = offset * rsqrt((offset * offset).mean(-1, True) + eps)
result = result if weight is None else result * weight
_like(result if bias is None else result + bias, input)""",
    "rms_norm(input, normalized_shape, weight=None, eps=None)": """
_normalizes(input, normalized_shape, weight, None)
eps = min(_limit(input, 'eps'), torch.finfo(torch.float32).eps) if eps is None else eps
result = input * rsqrt((input * input).mean(-1, True) + eps)
_like(result if weight is None else result * weight, input)""",
    "_normalizes(input, shape, weight, bias)": """
size = input.shape[-1]
assert _only_size(shape) == size, '`normalized_shape` must be the size of the last dimension'
assert weight is None or weight.ndim == 1 and weight.shape[-1] == size, '`weight` must have `normalized_shape`'
assert bias is None or bias.ndim == 1 and bias.shape[-1] == size, '`bias` must have `normalized_shape`'""",
    "cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', label_smoothing=0.0)": """
assert reduction == 'none', 'a formula gives a loss for each row, so `cross_entropy` needs `reduction="none"`'
assert weight is None, '`cross_entropy` takes no `weight` in a formula'
assert input.ndim == 2 and target.ndim == 1, '`cross_entropy` needs logits of two dimensions and targets of one'
assert input.is_floating_point(), '`cross_entropy` needs floating logits'
column = target.unsqueeze(-1)
counts = column != ignore_index
peak = detach(_peak(input))
total = log(_sum(exp(input - peak)))
loss = total - (input.gather(-1, where(counts, column, 0)) - peak)
if label_smoothing != 0:
    assert 0 < label_smoothing and label_smoothing <= 1, '`label_smoothing` must be from 0 to 1'
    loss = (1 - label_smoothing) * loss + label_smoothing * (total - (input - peak).mean(-1, True))
_drop(where(counts, loss, 0), False)""",
}

_NUMBERS = {
    **{f"math.{name}(x)": f"int({name}(x))" for name in ("ceil", "floor", "trunc")},
    **{f"math.{name}(x)": f"{name}(float(x))" for name in ("sqrt", "exp", "expm1", "log", "log2", "log10", "log1p")},
    **{
        f"math.{name}(x)": f"{name}(float(x))"
        for name in ("sin", "cos", "tan", "atan", "tanh", "erf", "isnan", "isinf")
    },
    "math.pow(x, y)": "float(x) ** float(y)",
    "math.fabs(x)": "abs(float(x))",
}

COMPOSITES = {**_ARITHMETIC, **_MASKS, **_ACTIVATIONS, **_TENSORS, **_ROWS, **_NUMBERS}

# Another name of a function -> its name in a table.
ALIASES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "absolute": "abs",
    "fix": "trunc",
    "clip": "clamp",
    "expit": "sigmoid",
    "concat": "cat",
    "concatenate": "cat",
    "type": "to",
    "view": "reshape",
    "reshape_as": "view_as",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    **{f"arc{name}": f"a{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
}
