"""A formula as Python on eager PyTorch, which is what a generated operator must agree with."""

import ast
import math
import re

import torch
import torch.nn.functional as F

NAMES = """
    abs acos acosh asin asinh atan atan2 atanh ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2 relu
    round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc
""".split()  # noqa: SIM905


def _tensor(value):
    return value if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=torch.float64)


def _on_tensors(function):
    return lambda *values: function(*map(_tensor, values))


def _clamp(x, *bounds):
    return torch.clamp(x, *(map(_tensor, bounds) if any(map(torch.is_tensor, bounds)) else bounds))


SCOPE = {name: _on_tensors(getattr(torch, name)) for name in NAMES} | {
    **{name: _on_tensors(getattr(F, name)) for name in ("logsigmoid", "silu", "softplus")},
    "gelu": lambda x, approximate="none": F.gelu(_tensor(x), approximate=approximate),
    "detach": _on_tensors(torch.detach),
    "inf": math.inf,
    "max": _on_tensors(torch.maximum),
    "min": _on_tensors(torch.minimum),
    "where": lambda condition, *values: torch.where(_tensor(condition).bool(), *map(_tensor, values)),
    "clamp": _clamp,
    "pow": torch.pow,
    "pi": math.pi,
    "_not": _on_tensors(torch.logical_not),
    "_or": _on_tensors(torch.logical_or),
}


class _Logic(ast.NodeTransformer):
    def visit_UnaryOp(self, node):
        self.generic_visit(node)
        return ast.Call(ast.Name("_not"), [node.operand], []) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node):
        self.generic_visit(node)
        assert isinstance(node.op, ast.Or)
        return ast.Call(ast.Name("_or"), node.values, [])


def function(parameters, formula, scope=SCOPE):
    """Returns a Python function that computes `formula`. `parameters` lists its arguments, with or without types."""
    *steps, last = _Logic().visit(ast.parse(formula)).body
    body = "; ".join([*map(ast.unparse, steps), f"return {ast.unparse(last)}"])
    made = dict(scope)
    exec(f"def formula({re.sub(r'(Tensor|Scalar|float|int|bool) ', '', parameters)}): {body}", made)
    return made["formula"]


def of(operator):
    """Returns an operator's `elementwise` formula as a Python function."""
    return function(", ".join(argument.name for argument in operator.schema.arguments), operator.elementwise)
