"""Formulas that cover the language of `formula:`, with inputs for them and their meaning in eager PyTorch."""

import ast
import json
import math
import textwrap
from typing import NamedTuple

import torch
import torch.nn.functional as F

from schemac.grammar import parse_schema

ROWS, WIDTH = 5, 8
# An argument's name decides its type, and `inputs` gives each name its own kind of values.
_TYPES = {"k": "float", "n": "int", "flag": "bool", "bias": "Tensor?", "residual": "Tensor?", "cap": "float?"}
_TYPES |= {name: f"Tensor({name}!)" for name in ("p", "m", "v")}
_TYPES |= dict.fromkeys(("x", "y", "u", "w", "i", "j", "mask", "target", "row", "scale", "cos", "sin"), "Tensor")


class Case(NamedTuple):
    schema: str  # without the operator's name
    text: str

    @property
    def arguments(self):
        return parse_schema(f"f{self.schema}").arguments

    def entry(self, name):
        return f"- func: {name}{self.schema}\n  formula: {json.dumps(self.text)}\n"

    def inputs(self, dtype=torch.float64, variant=0):
        """Returns arguments by their names. The odd variants leave out the optional ones, and clear the flags."""
        generator = torch.Generator().manual_seed(variant)

        def normal(*shape):
            return torch.randn(shape, generator=generator).to(dtype)

        x = normal(ROWS, WIDTH)
        x[0], x[1] = torch.tensor([0, 1, -1, 3, -3, 6, 0.5, 6]), 0  # kinks, ties, and a row of zeros
        whole = torch.randint(-9, 10, (ROWS, WIDTH), generator=generator)
        values = {name: normal(ROWS, WIDTH) for name in ("y", "p", "m", "residual")}
        values |= {"x": x, "u": normal(ROWS, WIDTH).sigmoid(), "v": normal(ROWS, WIDTH).abs(), "row": normal(ROWS)}
        values |= {"w": normal(WIDTH), "bias": normal(WIDTH), "scale": normal(), "mask": whole % 2 == 0}
        values |= {"cos": normal(ROWS, WIDTH // 2), "sin": normal(ROWS, WIDTH // 2), "i": whole.int()}
        values |= {"j": whole.flip(0) * 2 + 1, "target": torch.tensor([3, 0, 7, 1, 1])}
        values |= {"k": 0.75, "n": 3, "flag": True, "cap": 2.5}
        if variant % 2:
            values |= {"bias": None, "residual": None, "cap": None, "flag": False, "k": 0.25}
        return {argument.name: values[argument.name] for argument in self.arguments}

    def eager(self, arguments):
        """Runs the text as Python. Returns its results, and then the tensors that it updates."""
        body = ast.parse(self.text).body
        if isinstance(body[-1], ast.Expr) and not self.schema.endswith("()"):
            body[-1] = ast.Return(body[-1].value)
        scope = {"torch": torch, "F": F, "math": math, "rsqrt": torch.rsqrt, "softmax": torch.softmax}
        exec(f"def f({', '.join(arguments)}):\n{textwrap.indent(ast.unparse(ast.Module(body, [])), ' ')}", scope)
        copies = {own.name: arguments[own.name].clone() for own in self.arguments if own.is_mutable}
        result = scope["f"](**arguments | copies)
        return [*(result if isinstance(result, tuple) else [] if result is None else [result]), *copies.values()]


def case(text, results=1):
    """Returns the case of a text, whose arguments are the names of `_TYPES` that it reads."""
    text = textwrap.dedent(text).strip()
    read = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    names = sorted(read & _TYPES.keys(), key=lambda name: (not _TYPES[name].startswith("Tensor"), name))
    returns = "Tensor" if results == 1 else f"({', '.join(['Tensor'] * results)})"
    return Case(f"({', '.join(f'{_TYPES[name]} {name}' for name in names)}) -> {returns}", text)


_UNARY = """abs absolute acos arccos asin arcsin asinh arcsinh atan arctan atanh arctanh ceil cos cosh erf erfc exp exp2
    expm1 fix floor log log10 log1p log2 neg negative reciprocal relu round rsqrt sigmoid sign sin sinh sqrt square tan
    tanh trunc clone contiguous"""
_BINARY = """add sub subtract mul multiply div divide true_divide remainder maximum minimum max min atan2 arctan2 eq ne
    not_equal lt less le less_equal gt greater ge greater_equal logical_and logical_or logical_xor"""
_ACTIVATIONS = """relu relu6 leaky_relu elu selu celu gelu silu mish softplus softsign hardtanh hardswish hardsigmoid
    logsigmoid tanhshrink glu"""
_REDUCTIONS = "sum mean var std amax amin any all logsumexp"

_EXPRESSIONS = """
    (u + 1).acosh() + torch.arccosh(u + 1) + torch.special.expit(x) + torch.nn.functional.silu(x) + x.detach() * x
    x % u - 7 % u.detach() + x ** 2 + 2 ** x + u ** y + u.pow(exponent=k) - -x ** 2 + 1_000 * +x
    x.detach() // u.detach() + torch.floor_divide(x.detach(), 2)
    i // j + i % j + i * 2 + i.pow(2)
    i * 2.0 + i / j
    i.div(j, rounding_mode="trunc") * 100 + i.div(j, rounding_mode="floor")
    x.div(u, rounding_mode="trunc") + x.div(u, rounding_mode=None)
    torch.add(x, y, alpha=k) * x.sub(other=y, alpha=2) * torch.rsub(x, y, alpha=3)
    x.addcmul(y, u, value=k) + torch.addcdiv(x, y, u) + x.addcdiv(tensor1=y, tensor2=u, value=-2)
    x.lerp(y, k) + torch.lerp(x, y, u) + x.lerp(end=y, weight=0.1)
    x.clamp(-1, 1) + x.clamp(min=0) + x.clamp(max=1) + x.clip(None, k) + x.clamp_min(1) + x.clamp_max(0)
    x.clamp(y, u) + x.clamp(min=y) + torch.clamp(x, max=y)
    x.clamp(-1, cap)
    i.clamp(min=0) + i.clamp_max(3)
    i.clamp(min=0.5)
    (x > 0) & (y < 0) | ~mask ^ (u >= 0.5)
    mask * 2 + (x > 0) + True
    mask + (x > 0)
    torch.where(mask, 1.0, 0.0)
    torch.where(x > 0, x, 0) + x.where(mask, y) + torch.where(condition=mask, input=y, other=u)
    x.masked_fill(mask, -k) + y.masked_fill(mask=x > 0, value=scale)
    i.masked_fill(mask, 2.0)
    mask.masked_fill(x > 0, False).logical_not()
    (y / x).isnan() | (x / x).isnan() | (y / x).isinf() & ~(1 / x).isposinf() | (-1 / x).isneginf()
    (y / x).isfinite() & i.isfinite()
    (x.detach().log() * y.detach()).nan_to_num().clamp(-9, 9) + x.masked_fill(mask, math.inf).nan_to_num(1, 2, neginf=3)
    i.nan_to_num()
    F.leaky_relu(x, 0.2) + F.elu(x, alpha=k) + F.celu(x, 2.0) + F.hardtanh(x, min_val=-3.0, max_val=0.5)
    F.softplus(x, beta=2, threshold=5) + F.gelu(x, approximate="tanh") + F.relu(x * 2, inplace=True)
    torch.zeros_like(x) + torch.ones_like(x, dtype=torch.int8) + torch.full_like(i, 2.5) + torch.empty_like(y).zero_()
    x.sum(dim=(-1,), keepdim=True, dtype=torch.float64) + x.mean(axis=-1, keepdims=True, dtype=torch.float64)
    i.sum(-1) + mask.sum(-1) + i.amax(-1)
    i.sum(-1, dtype=torch.int16)
    i.logsumexp(-1)
    y.var(-1, False) + y.var(-1, correction=2) + y.std(dim=-1, unbiased=False) + torch.var_mean(y, -1)[1]
    x.norm(dim=-1) + x.norm(1, -1) + x.norm(p=3, dim=-1) + x.norm(math.inf, -1) + y.norm(-math.inf, -1)
    torch.linalg.vector_norm(x, 0, -1, True) + torch.linalg.norm(x, dim=-1, keepdim=True) + y.norm(n, -1, True)
    F.normalize(y, dim=-1) + F.normalize(x, p=1, dim=-1, eps=0.1)
    x.masked_fill(x == 0, -math.inf).detach().logsumexp(-1)
    softmax(x, -1) + F.softmax(y, dim=-1, dtype=torch.float64) + x.log_softmax(-1) + torch.special.log_softmax(y, -1)
    F.layer_norm(y, y.shape[-1:], w, bias, eps=k) + F.layer_norm(x, (8,))
    F.rms_norm(x, [x.size(-1)], bias, 1e-3) + F.rms_norm(y * 1e-3, (y.size(dim=-1),))
    F.cross_entropy(x, target, reduction="none")
    F.cross_entropy(x, target, ignore_index=1, reduction="none", label_smoothing=k)
    x.gather(-1, target.unsqueeze(-1)).squeeze(-1) * (target != 1) * row
    torch.gather(x, dim=-1, index=target[:, None]) * row[..., None] + y
    (x * scale).sum(-1) * scale + row
    x[..., 0] + x[..., -1] + x[:, n] + x[..., -n] + y.sum(-1, keepdim=True).sum(-1)
    x[..., :1] * y + x[..., -1:] + x[..., 2:3] + x[...] + x[:]
    x[..., 1:7:2] + x[..., -3:] + x[..., :n] + x[..., ::3] + x.narrow(-1, -4, 3) + x.narrow(-1, n, n)
    torch.cat([x[..., n:], i, y.amax(-1, True)], -1)
    torch.concat(x.chunk(3, dim=-1), dim=-1) * torch.concatenate((*y.split([n, 8 - n], -1),), axis=-1)
    torch.stack((x, i), -1).flatten(-2) + y.repeat_interleave(2, dim=-1) + torch.stack([y, u], dim=-1).flatten(1)
    torch.stack((x, i), -1)[..., 1]
    torch.stack((x.sum(-1), y.amax(-1), x.mean(-1)), -1)
    torch.stack((cos, sin), -1).reshape(x.shape) + torch.stack((sin, cos), -1).view_as(x) + x.reshape_as(y)
    x.unflatten(-1, (-1, 2))[..., 1] * x.view(x.shape[:-1] + (4, 2))[:, :, 0]
    x.float() + x.double() + x.half() + x.bfloat16() + x.to(dtype=torch.float16) + x.type(torch.float32)
    x.int() + x.short() + x.char() + u.byte() + x.bool() + x.to(torch.int8)
    x.long().type_as(y) + i.to(y.dtype) + i.to(y) + x.to(torch.float8_e5m2).to(x.dtype).detach()
    x.to(y.device) + i.to(x.device, y.dtype) + i.to(device=x.device, dtype=y.dtype) + x.data * x
    torch.zeros_like(x, device=y.device).add_(x.to(y.dtype, False, True).mul_(2))
    torch.view_as_real(x) if torch.is_complex(x) or y.is_complex() else x * 2
    x.float() if x.dtype == torch.float32 or x.dtype == torch.bfloat16 else x.half()
    x * (x.dtype == y.dtype) + (i.dtype != j.dtype) * 2 + (mask.dtype == torch.bool) * 4 + (j.dtype == torch.long) * 8
    x + (x.to(torch.float8_e5m2).dtype == torch.float8_e5m2fnuz) + (i.dtype == torch.float32) * 2
    x * torch.finfo(x.dtype).eps + torch.finfo(torch.half).max + torch.iinfo(i.dtype).min / torch.iinfo(torch.int8).max
    x * math.sqrt(x.shape[-1]) + math.log(n) * math.pi + torch.pi + max(n, 2, k) + min(n, 1) + abs(-k) + math.pow(n, 2)
    i * int(k * 4) + math.floor(k) + math.ceil(k) + math.trunc(k) + x.dim() + x.ndim + n // 2
    i * float(n) + x.clamp(max=float("inf")) + math.fabs(-k) + math.exp(k) + math.cos(k) + math.tanh(k)
    x * math.expm1(k) + math.log2(n) + math.log10(n) + math.log1p(k) + math.sin(k) + math.tan(k) + math.atan(k)
    x * math.erf(k) if x.is_floating_point() and not (math.isnan(k) or math.isinf(k)) else x
    x + bias if bias is not None and bias.shape[-1] == x.shape[-1] else x * (cap or 2)
    x * 2 if flag and not n > 5 or cap is None else i
"""

_PROGRAMS = {
    "llama_rms_norm": case("""
        input_dtype = x.dtype
        hidden_states = x.to(torch.float32)
        variance = hidden_states.pow(2).mean(-1, keepdim=True)
        hidden_states = hidden_states * torch.rsqrt(variance + k)
        return w * hidden_states.to(input_dtype)
    """),
    "add_rms_norm": case(
        """
        '''Adds the residual, if there is one.'''
        h = x.float()
        if residual is not None:
            h = h + residual.float()  # in float
        total = h.to(x.dtype)
        return (h * rsqrt(h.square().mean(-1, True) + 1e-6)).to(x.dtype) * w, total
        """,
        2,
    ),
    "rotate_half": case("""
        x1 = x[..., : x.shape[-1] // 2]
        x2 = x[..., x.shape[-1] // 2 :]
        return x * y + torch.cat((-x2, x1), dim=-1) * u
    """),
    "silu_and_mul": case("d = x.shape[-1] // 2\nreturn F.silu(x[..., :d]) * x[..., d:]"),
    "rotary": case("""
        cos = cos.to(x.dtype)
        sin = sin.to(x.dtype)
        if flag:
            x1, x2 = torch.chunk(x, 2, dim=-1)
        else:
            x1 = x[..., ::2]
            x2 = x[..., 1::2]
        o1 = x1 * cos - x2 * sin
        o2 = x2 * cos + x1 * sin
        if flag:
            return torch.cat((o1, o2), dim=-1)
        else:
            return torch.stack((o1, o2), dim=-1).flatten(-2)
    """),
    "rotary_of_pairs": case("""
        real, imaginary = x.float().reshape(*x.shape[:-1], -1, 2).unbind(-1)
        torch.stack([real * cos - imaginary * sin,
                     real * sin + imaginary * cos], -1).flatten(-2).type_as(x)
    """),
    "int8_per_token": case(
        """
        limits = torch.iinfo(torch.int8)
        scales = x.abs().amax(dim=-1, keepdim=True).float().clamp(min=1e-10) / limits.max
        return (x / scales).round().clamp(limits.min, limits.max).to(torch.int8), scales
        """,
        2,
    ),
    "float8_per_token": case(
        """
        limits = torch.finfo(torch.float8_e4m3fn)
        largest = x.detach().abs().amax(dim=-1).to(torch.float32)
        if cap is not None:
            largest = largest.clamp(max=cap)
        scales = (largest / limits.max).clamp(min=1 / (limits.max * 512.0))[:, None]
        return (x.detach().float() * scales.reciprocal()).clamp(limits.min, limits.max).to(torch.float8_e4m3fn), scales
        """,
        2,
    ),
    "capped_cross_entropy": case("""
        logits = x.float()
        if cap is not None:
            logits = cap * torch.tanh(logits / cap)
        counts = target != 1
        picked = logits.gather(-1, target.masked_fill(~counts, 0).unsqueeze(-1)).squeeze(-1)
        return torch.where(counts, logits.logsumexp(-1) - picked, 0.0)
    """),
    "adamw": case(
        """
        lr, beta1, beta2 = 0.01, k, 0.999
        grad = y if not flag else -y
        p.mul_(1 - lr * 0.1)
        m.lerp_(grad, 1 - beta1)
        v.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        bias_correction1 = 1 - beta1**n
        bias_correction2 = 1 - beta2**n
        step_size = lr / bias_correction1
        denom = (v.sqrt() / bias_correction2**0.5).add_(1e-8)
        p.addcdiv_(m, denom, value=-step_size)
        """,
        0,
    ),
    "all_names_see_an_update": case("a = x * 2; b = a; a += y; b *= 2; k += 1; b -= k; b /= 2; a + b"),
    "updates_in_branches": case("""
        if flag:
            p.clamp_(min=0)
            if n > 5:
                return p * 2
        elif bias is None:
            p.masked_fill_(mask, 1.0)
        else:
            pass
        m.copy_(p + i)
        v.fill_(k)
        return p + 1
    """),
    "update_of_a_merged_local": case("h = x * 2\nif bias is not None: h = h + bias\nh += 1\nh.float().add_(1)"),
    "optional_local": case("""
        extra = None
        if residual is not None:
            extra = residual * 2
            twice = extra * 2
        if bias is None:
            bias = torch.ones_like(w)
        if residual is not None:
            x = x + twice
        if residual is not None:
            twice = twice + 1
        if residual is not None:
            x = x * twice + F.relu(residual)
        return x * bias if extra is None else x + extra
    """),
    "halves_written": case("""
        out = torch.empty_like(x)
        half = x.shape[-1] // 2
        out[..., :half] = cos
        out[..., half:] = sin * 2
        out[..., 2:5] += 1
        out[..., 5:2] = 7
        out[..., -1] = row
        out
    """),
    "pairs_written": case("p[..., 0::2] = cos; p[..., 1::2] = sin; m[..., 1::2] *= 2; v[...] = w; return", 0),
    "split_by_size": case("a, b, c = x.split(n, dim=-1)\nassert n > 0, 'no size'\nreturn a * b, c", 2),
    "assertion_in_a_branch": case(
        "if not flag:\n    assert bias is None\n    return x\nassert bias is not None\nx + bias"
    ),
}

CASES = {
    **{f"method_{name}": case(f"u.{name}()") for name in _UNARY.split()},
    **{f"binary_{name}": case(f"torch.{name}(x, y.round() + 0.5)") for name in _BINARY.split()},
    **{f"activation_{name}": case(f"F.{name}(x)") for name in _ACTIVATIONS.split()},
    **{f"row_{name}": case(f"x.{name}(-1), torch.{name}(x, dim=-1, keepdim=True)", 2) for name in _REDUCTIONS.split()},
    **{f"expression_{place}": case(text) for place, text in enumerate(_EXPRESSIONS.strip().splitlines())},
    **_PROGRAMS,
}


def library():
    """Returns the YAML of a library with an operator for each case."""
    return "library: language\noperators:\n" + "".join(found.entry(name) for name, found in CASES.items())
