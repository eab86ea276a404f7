"""The steps that are read from `formula:` mean what the same text means in eager PyTorch."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import schemac
from schemac.build.verify.unfused import Refused, Unfused
from schemac.formulas.reading.composites import ALIASES, COMPOSITES
from schemac.formulas.reading.primitives import PRIMITIVES
from tests.formulas.language_cases import CASES, case, library


@pytest.fixture(scope="module")
def formulas(tmp_path_factory):
    path = tmp_path_factory.mktemp("language") / "ops.yaml"
    path.write_text(library())
    return {operator.name.name: operator.formula for operator in schemac.analyze(path).operators}


def gradients(results, leaves):
    """Returns the gradients of a weighted sum of the results, with zeros for the tensors that do not reach it."""
    results = [result.double() for result in results if result.requires_grad]
    total = sum((result * torch.arange(1, result.numel() + 1).view(result.shape).cos()).sum() for result in results)
    return torch.autograd.grad(total + 0 * sum(leaf.sum() for leaf in leaves), leaves)


@pytest.mark.parametrize("name", CASES)
def test_values_dtypes_shapes_and_gradients_are_those_of_eager(formulas, name):
    for variant in (0, 1):
        arguments = CASES[name].inputs(torch.float64, variant)
        tensors = [value for value in arguments.values() if torch.is_tensor(value)]
        leaves = [tensor.requires_grad_() for tensor in tensors if tensor.is_floating_point()]
        actual, expected = Unfused(formulas[name], arguments).results, CASES[name].eager(arguments)
        torch.testing.assert_close(actual, expected, equal_nan=True)
        if leaves:
            torch.testing.assert_close(gradients(actual, leaves), gradients(expected, leaves), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_narrower_inputs_give_the_dtypes_of_eager(formulas, dtype):
    for name, found in CASES.items():
        arguments = found.inputs(dtype)
        actual, expected = Unfused(formulas[name], arguments).results, found.eager(arguments)
        assert [result.dtype for result in actual] == [result.dtype for result in expected], name


def test_the_cases_call_every_function():
    names = {head.partition("(")[0].removeprefix("Tensor.") for head in PRIMITIVES | COMPOSITES} | ALIASES.keys()
    text = library()
    assert [name for name in names if name[0] != "_" and f"{name}(" not in text] == []


HEAD = "- func: f(Tensor x, Tensor y, Tensor? w, float k) -> Tensor\n  formula: |\n    "
HELPERS = """
- func: scaled(Tensor x, Tensor? w=None, *, float by=2) -> (Tensor, Tensor)
  formula: |
    if w is None:
        return x * by, x
    return x * w, x.sum(-1, True)
- func: gate(Tensor x, Tensor open) -> Tensor
  elementwise: where(open and x > 0 | x < -1, x, 0)
- func: decay(Tensor(a!) x, float rate) -> ()
  formula: x.mul_(rate)
- func: rms_norm(Tensor x) -> Tensor
  formula: rms_norm(x, x.shape[-1:], eps=0.5)
"""


@pytest.fixture
def read(library_file):
    """Returns the formula of the first entry, in a library that also has the helpers."""
    return lambda entry: schemac.analyze(library_file(entry + HELPERS)).operators[0].formula


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("a, b = scaled(i); a + b", "i * 2.0 + i"),
        ("a, b = scaled(x, bias, by=k); a + b", "x * k + x if bias is None else x * bias + x.sum(-1, True)"),
        ("gate(i, j - 1)", "torch.where((j != 1) & (i > 0) | (i < -1), i, 0.0)"),
        ("h = scaled(x)[1]; decay(h, k); h + x", "x * k + x"),
        ("rms_norm(x)", "F.rms_norm(x, (8,), eps=0.5)"),
    ],
)
def test_a_call_of_another_formula_is_inlined(read, text, same):
    formula = read(case(text).entry("f"))
    for variant in (0, 1):
        arguments = case(text).inputs(variant=variant)
        torch.testing.assert_close(Unfused(formula, arguments).results, case(same).eager(arguments))


def test_an_elementwise_formula_calls_another(read):
    head = "- func: f(Tensor x, Tensor y) -> Tensor\n  elementwise: "
    assert read(head + "gate(x, y)") == read(head + "where(y and x > 0 or x < -1, x, 0)")


def test_a_loop_over_lists_only_renames(read):
    head = "- func: f(Tensor(a!)[] ps, Tensor[] gs, float k) -> ()\n  formula: |\n    "
    assert read(head + "for p, g in zip(ps, gs):\n        p -= g * k") == read(head + "ps -= gs * k")


def test_arguments_without_columns_are_found(read):
    formula = read(case("(x * scale).gather(-1, target[..., None]).squeeze(-1) * scale + row * y.sum(-1)").entry("f"))
    per_row = {step.text for step in formula.steps if step.function == "argument" and step.is_per_row}
    assert per_row == {"scale", "target", "row"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a, b, c, d, e = x.chunk(5, -1); a", "does not give 5 chunks"),
        ("x.split((n, n), -1)[0]", "add up"),
        ("x.split((-n, 11), -1)[0]", "negative"),
        ("a, b = x.split(n, -1); a", "not split into 2"),
        ("x[..., 8]", "out of range"),
        ("x[..., -3 * n]", "out of range"),
        ("x.narrow(-1, 6, n)", "out of range"),
        ("x[:, :, 0]", "3 dimensions"),
        ("F.layer_norm(x, (n,))", "`normalized_shape` must be"),
        ("F.rms_norm(x, (8,), y)", "`weight` must have"),
        ("x[..., :n].unflatten(-1, (-1, 2))[..., 0]", "even width"),
        ("torch.stack((x, y), -1).view_as(x)", "does not fit"),
        ("F.cross_entropy(w, target, reduction='none')", "two dimensions"),
        ("i.mean(-1)", "floating"),
        ("t = i * 2; t *= k; t", "integer tensor"),
        ("(x * row).sum(-1) * row", "`row` must have no dimensions"),
        ("torch.where(i, x, y)", "bool tensor"),
        ("if flag:\n    assert n > 3, 'too few: #1'\nx", "too few: #1"),
    ],
)
def test_a_call_checks_what_eager_checks(read, text, message):
    formula, arguments = read(case(text).entry("f")), case(text).inputs()
    with pytest.raises((RuntimeError, IndexError, ValueError, AssertionError)):
        case(text).eager(arguments)
    with pytest.raises(Refused, match=message):
        Unfused(formula, arguments)


# `$` marks the place of the mistake.
MISTAKES = [
    ("x $- x.mean(-1)", "formula-type", "keepdim=True"),
    ("h = x * y\nh $/ h.sum(-1)", "formula-type", "keepdim=True"),
    ("x.sum(-1).$sum(-1)", "formula-type", "no dimension of columns"),
    ("x.sum(-1, True).$unsqueeze(-1)", "formula-type", "already has"),
    ("x.sum($0)", "formula-type", "dim=-1"),
    ("x.softmax($dim=1)", "formula-type", "dim=-1"),
    ("x * y.unsqueeze($1)", "formula-type", "unsqueeze it before the call"),
    ("x * y$[:, None, :]", "formula-type", "unsqueeze it before the call"),
    ("x.to($device='cuda')", "formula-type", "another device"),
    ("torch.ones_like(x, $device='cuda')", "formula-type", "another device"),
    ("x if x.shape $== y.shape else y", "formula-type", "whole shapes"),
    ("x if x.$is_cuda else y", "formula-type", "every device"),
    ("F.$dropout(x)", "formula-name", "no random numbers"),
    ("x.$mean()", "formula-type", "dim=-1"),
    ("x.sum(-1, $keepdim=k > 0)", "formula-type", "`True` or `False`"),
    ("x.$max(-1)", "formula-type", "amax"),
    ("torch.$min(x, dim=-1)", "formula-type", "amin"),
    ("x.$argmax(-1)", "formula-name", "amax"),
    ("x.$cumsum(-1)", "formula-name", "the functions are"),
    ("x.$_sum()", "formula-name", "unknown function"),
    ("x.$T", "formula-name", "unknown attribute"),
    ("x.to(torch.$cfloat)", "formula-name", "bfloat16"),
    ("x.to($'cuda')", "formula-type", "expected a dtype"),
    ("x.$add(k, y)", "formula-type", "alpha=1"),
    ("x * $w", "formula-type", "`w` may be None"),
    ("x if w is not None else $w.float()", "formula-type", "is not None"),
    ("x if x $> 0 else y", "formula-type", "torch.where"),
    ("if k:\n    t = x\n$t", "formula-name", "no value on some paths"),
    ("x.$mul_(2)", "formula-type", "Tensor(a!) x"),
    ("h = x.float()\nh $*= 2\nh", "formula-type", "may be the argument `x`"),
    ("h = x * 2\nh[..., :2].$zero_()\nh", "formula-type", "write to a view"),
    ("h = x * 2\npart = h[..., :2]\nh += 1\n$part", "formula-type", "updated in place since"),
    ("h = x * 2\ng = h.float()\ng += 1\ng + $h", "formula-type", "updated in place since"),
    ("h = x * 2\nh$[..., ::3] = 0\nh", "formula-type", "range of columns"),
    ("x$[0]", "formula-type", "x[..., index]"),
    ("x[..., $y]", "formula-type", "gather"),
    ("x$[..., ::-1]", "formula-type", "positive"),
    ("x / x.shape[$0]", "formula-type", "x.shape[-1]"),
    ("x.$view(-1, 4)", "formula-type", "rows"),
    ("torch.$stack((x, y), -1)", "formula-type", "flatten(-2)"),
    ("$a, b = x.chunk(3, -1)\na", "formula-type", "2 names for 3"),
    ("F.$cross_entropy(x, y)", "formula-type", 'reduction="none"'),
    ("math.sqrt($x)", "formula-type", "expected a number"),
    ("x $^ 2", "formula-type", "a power is `**`"),
    ("k $* 2", "formula-type", "must be a tensor"),
    ("if k:\n    return x, $y\nx", "formula-type", "this formula has 2"),
    ("$if k:\n    return x", "formula-type", "this formula has 0"),
    ("$f(x, y, w, k)", "formula-name", "calls itself"),
    ("for t in $x:\n    t", "formula-type", "only loop over its lists"),
    ("t = x\n$- y\nt", "formula-unused", "parentheses"),
    ("x $@ y", "syntax", "matrix product"),
    ("$while k:\n    x", "syntax", "cannot have `while`"),
    ("t = x\n  $t", "syntax", "starts no block"),
    ("if k:\n    t = x\n  $t", "syntax", "not indented as"),
    ("if k:\n$x", "syntax", "an indented block"),
    ("x.$data = y\nx", "syntax", "only to names"),
    ("$x" + ".float()" * 1200, "limit", "1,000 steps"),
    ("$x" + ".float()" * 1200 + "[..., 1:]", "limit", "nested too deeply"),
    ("$" + "".join(f"{' ' * depth}if k > {depth}:\n" for depth in range(99)) + " " * 99 + "x", "limit", "48 deep"),
]


@pytest.mark.parametrize(("marked", "code", "words"), MISTAKES, ids=lambda value: value[:24])
def test_a_mistake_points_at_its_place(library_file, marked, code, words):
    text = HEAD + marked.replace("\n", "\n    ")
    with pytest.raises(schemac.CompileError) as raised:
        schemac.analyze(library_file(text.replace("$", "")))
    (error,) = raised.value.diagnostics
    before = text.partition("$")[0].split("\n")
    assert (error.code, error.location.line, error.location.column) == (code, len(before) + 2, len(before[-1]) + 1)
    assert words in f"{error.message} {error.hint}"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("f(Tensor(a!) x) -> Tensor\n  formula: x * 2", "never updates `x`"),
        ("f(Tensor[] xs, int n) -> Tensor[]\n  formula: 'for x in xs: n += 1; x * n'", "carry `n`"),
        ('f(Tensor[] xs, Tensor y) -> Tensor[]\n  formula: "t = y * 2\\nfor x in xs: t.add_(x)"', "carry a tensor"),
        ("f(Tensor x) -> Tensor\n  elementwise: rms_norm(x)", "cannot call `rms_norm`"),
        ("f(Tensor x) -> Tensor\n  formula: decay(x, 2); x", "in `decay`: this updates the argument `x`"),
    ],
)
def test_a_mistake_that_depends_on_the_schema(read, entry, message):
    with pytest.raises(schemac.CompileError, match=message):
        read(f"- func: {entry}")


def test_a_number_sign_in_a_message_is_no_comment(read):
    formula = read(HEAD + "assert k > 0, 'see #1'  # a comment\n    x")
    assert formula.steps[formula.results[0]].text == "see #1"


def test_inlining_stops_at_a_limit(library_file):
    entries = [f"- {{func: 'f{at}(Tensor x) -> Tensor', formula: f{at + 1}(x) + f{at + 1}(x)}}\n" for at in range(13)]
    with pytest.raises(schemac.CompileError, match="more than 20,000 terms"):
        schemac.analyze(library_file("".join(entries) + "- {func: 'f13(Tensor x) -> Tensor', formula: x}"))


def test_thousands_of_mistakes_are_all_reported(library_file):
    with pytest.raises(schemac.CompileError) as raised:
        schemac.analyze(library_file(HEAD + "".join(f"a{at} = b{at}\n    " for at in range(2000)) + "x"))
    assert len(raised.value.diagnostics) == 2000


_LEAVES = "x|y|w|k|h|-1|2|0.5|None|True|'a'|torch|x.dtype|x.shape|(x, y)|()|x.sum(-1)|x > 0|torch.stack((x, y), -1)"
_NAMES = sorted({head.partition("(")[0].rpartition(".")[2] for head in PRIMITIVES | COMPOSITES})
_FORMS = "({} + {})|({})[..., {}]|({})[{}:]|({} and {})|({} if k else {})|(*({}), {})|({} is {})|({} == {})"


def _larger(parts):
    forms = st.builds(str.format, st.sampled_from(_FORMS.split("|")), parts, parts)
    names = st.builds(str.__add__, st.sampled_from(_NAMES), st.sampled_from(["", "", "_"]))
    return forms | st.builds("({}).{}({})".format, parts, names, st.lists(parts, max_size=3).map(", ".join))


_EXPRESSIONS = st.recursive(st.sampled_from(_LEAVES.split("|")), _larger, max_leaves=4)
_STATEMENTS = ["h = {}", "h += {}", "h[..., :2] = {}", "a, h = {}", "if k: h = {}", "if {}: return x", "assert {}"]


@given(statement=st.sampled_from(_STATEMENTS), first=_EXPRESSIONS, last=_EXPRESSIONS)
def test_any_program_gives_steps_or_a_diagnostic(library_file, statement, first, last):
    text = json.dumps(f"h = x * 2\n{statement.format(first)}\n{last}")
    try:
        found = schemac.analyze(library_file(HEAD.replace("|\n    ", text))).operators[0].formula.results
    except schemac.CompileError as error:
        found = [diagnostic for diagnostic in error.diagnostics if diagnostic.location.line == 4]
    assert found
