"""A strategy for formulas over rows: with reductions, slices, joins, optionals and several results."""

import re
from typing import NamedTuple

from hypothesis import strategies as st

# A width is a sum of terms, such as ("x", "half of x"). A value per row has none, and so combines with any other.
_Width = tuple[str, ...]
_FULL: _Width = ("x",)
_TYPES = dict.fromkeys(("x", "y", "weight", "scale", "mask", "index"), "Tensor")
_TYPES |= {"bias": "Tensor?", "k": "float", "flag": "bool"}

# In these forms, `a` is the value that the step continues from, and `b` is one of the same width or one per row.
_POINTWISE = (
    *("{a} + {b}", "{a} - {b}", "{b} - {a} * k", "{a} * {b}", "{b} * {a}.tanh()", "{a} / (1 + {b} * {b})", "-{a}"),
    *("{a}.sigmoid()", "F.silu({a}) + {b}", "{a}.tanh().exp()", "({a} * {a} + 1).rsqrt()", "{a} * {b}.detach()"),
    *("torch.maximum({a}, {b} + 0.3125)", "torch.where({b} > 0.25, {a}, {b}.sin())", "{a}.float()", "{a}.double()"),
    *("{a} if flag else {b}", "{a}.cos() if flag else {a} * {b}", "{a} + {b} if bias is None else {a}"),
)
_WITH_INPUTS = (
    *("{a} * weight", "{a} + y", "{a} * x", "{a} * scale.unsqueeze(-1)", "torch.where(mask, {a}, y)"),
    *("{a} * mask", "{a} if bias is None else {a} + bias"),
)
_OF_ROWS = ("{a}.softmax(-1)", "{a}.log_softmax(-1)", "{a} - {a}.mean(-1, keepdim=True)")
_REDUCTIONS = (
    *(f"{{a}}.{name}(-1, keepdim=True)" for name in ("mean", "amax", "amin", "logsumexp")),
    *("{a}.sum(-1, keepdim=True) / 16", "{a}.mean(-1).unsqueeze(-1)", "{a}.gather(-1, index.unsqueeze(-1))"),
    "{a}[..., -1].unsqueeze(-1)",
)
# Each name stands for a width, and has the slices that are so wide. `h` is half of the whole, rounded down.
_SLICES = {
    "half": (":{h}", "{h}:2 * ({h})", "0:2 * ({h}):2", "1::2"),
    "one less": ("1:", ":-1"),
    "a third": ("::3",),
    "the middle": ("2:-3",),
    "one": (":1", "-1:"),
}


class RowFormula(NamedTuple):
    """The `text` of a `formula:`, which is also valid Python, and its `signature`: a schema without the name."""

    signature: str
    text: str


class _Value(NamedTuple):
    name: str
    width: _Width


@st.composite
def row_formulas(draw: st.DrawFn, max_steps: int = 8) -> RowFormula:
    """Draws a formula that is smooth almost everywhere, and of moderate size for inputs of moderate size.

    Its arguments are some of these: the floating `x`, `y`, `weight` and optional `bias`, and the bool `mask`, which
    broadcast together; `scale` and the int64 `index`, with one value for each row; and the numbers `k` and `flag`.
    """
    values, lines = [_Value("y", _FULL), _Value("x", _FULL)], []
    for _ in range(draw(st.integers(max_steps // 3, max_steps))):
        first = draw(st.just(values[-1]) | st.sampled_from(values))
        for expression, width in draw(_steps(first, values)):
            values.append(_Value(f"v{len(values)}", width))
            lines.append(f"{values[-1].name} = {expression}")
    results = [draw(_result(value)) for value in (values[-1], *draw(st.lists(st.sampled_from(values), max_size=2)))]
    text = "\n".join([*lines, f"return {', '.join(results)}"])
    arguments = [f"{type_} {name}" for name, type_ in _TYPES.items() if re.search(rf"\b{name}\b", text)]
    returns = "Tensor" if len(results) == 1 else f"({', '.join(['Tensor'] * len(results))})"
    return RowFormula(f"({', '.join(arguments)}) -> {returns}", text)


@st.composite
def _steps(draw: st.DrawFn, first: _Value, values: list[_Value]) -> list[tuple[str, _Width]]:
    """Draws the expressions and widths of one or two new values, which are computed from `first`."""
    kinds = ["pointwise", "pointwise", "join"]
    kinds += ["reduction", "slices", "of rows"] if first.width else ["pointwise"]
    kinds += ["with inputs", "with inputs"] if first.width in ((), _FULL) else []
    kinds += ["cut back", "cut back"] if "x" in first.width and first.width != _FULL else []
    a = first.name
    match draw(st.sampled_from(kinds)):
        case "pointwise":
            other = draw(st.sampled_from([value for value in values[::-1] if _can_combine(first, value)]))
            return [(draw(st.sampled_from(_POINTWISE)).format(a=a, b=other.name), first.width or other.width)]
        case "with inputs":
            return [(draw(st.sampled_from(_WITH_INPUTS)).format(a=a), _FULL)]
        case "of rows":
            return [(draw(st.sampled_from(_OF_ROWS)).format(a=a), first.width)]
        case "reduction":
            return [(draw(st.sampled_from(_REDUCTIONS)).format(a=a), ())]
        case "cut back":
            return [(f"{a}[..., :x.shape[-1]]", _FULL)]
        case "slices":
            name = draw(st.sampled_from(list(_SLICES)))
            bounds = draw(st.lists(st.sampled_from(_SLICES[name]), min_size=2, max_size=2))
            width = (f"{name} of {first.width}",)
            return [(f"{a}[..., {bound.format(h=f'{a}.shape[-1] // 2')}]", width) for bound in bounds]
    return [_join(first, draw(st.sampled_from(values[::-1])), may_interleave=draw(st.booleans()))]


def _can_combine(one: _Value, two: _Value) -> bool:
    return one.width == two.width or not (one.width and two.width)


def _join(one: _Value, two: _Value, may_interleave: bool) -> tuple[str, _Width]:
    width = tuple(sorted((one.width or ("1",)) + (two.width or ("1",))))
    if may_interleave and one.width == two.width:
        return f"torch.stack(({one.name}, {two.name}), -1).flatten(-2)", width
    return f"torch.cat(({one.name}, {two.name}), -1)", width


def _result(value: _Value) -> st.SearchStrategy[str]:
    forms = ("{} * 2", "({} + 1).type_as(x)", "{}.clone()", "{}.mean(-1)")
    return st.sampled_from(forms).map(lambda form: form.format(value.name))
