"""The text of formulas, and what the pass makes of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import schemac

HEAD = "- func: f(Tensor x, Tensor y, float k) -> Tensor\n  elementwise: "


@pytest.fixture
def formula(library_file):
    return lambda text: schemac.analyze(library_file(HEAD + text)).operators[0].formula


@pytest.mark.parametrize(
    ("marked", "code", "hint"),
    [
        ("x * ^sigmod(y)", "formula-name", "did you mean `sigmoid`?"),
        ("^around(x)", "formula-name", "write `round(x)`"),
        ("^mask(x > 0, y)", "formula-name", ""),
        ("x + ^yy", "formula-name", "did you mean `y`?"),
        ("x + ^exp", "formula-name", "call it"),
        ("^t = x; t = y; t", "formula-unused", ""),
        ("t = ^t; t", "formula-name", ""),
        ("^atan2(x)", "formula-type", "atan2(input, other)"),
        ("gelu(x, ^approximate='fast')", "formula-name", '`approximate="tanh"`'),
        ("softplus(x, ^gamma=2)", "formula-name", "beta=1.0"),
        ("where(x ^+ y, x, y)", "formula-type", "compare it"),
        ("x ^< y", "formula-type", "where("),
        ("x, ^y", "formula-type", ""),
        ("x < y ^< k", "syntax", ""),
        ("x.^sum(-1)", "formula-type", "`formula:`"),
        ("x.^float()", "formula-type", "`formula:`"),
        ("x^[..., :2]", "formula-type", "`formula:`"),
        ("x.^mul_(y)", "formula-type", "`formula:`"),
        ("x if y ^is None else y", "formula-type", "`formula:`"),
        ("(x + y^", "syntax", ""),
        ("|\n    t = x\n    exp(t) * ^z", "formula-name", ""),
        (">\n    x *\n    y ^y", "syntax", ""),
        ("^" + "+".join(["x"] * 5000), "limit", ""),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_points_at_its_column(library_file, errors, marked, code, hint):
    (error,) = errors(library_file(HEAD + marked.replace("^", "")))
    before = (HEAD + marked).partition("^")[0].split("\n")
    assert (error.code, error.location.line, error.location.column) == (code, len(before) + 2, len(before[-1]) + 1)
    assert hint in error.hint


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("- func: f(Tensor x, int[] n) -> Tensor\n  elementwise: x", "formula-entry"),
        ("- func: f(Tensor x) -> int\n  elementwise: x", "formula-entry"),
        ("- func: f_(Tensor(a!) x) -> Tensor(a!)\n  elementwise: x", "formula-entry"),
        ("- func: f(Tensor x) -> Tensor\n  dtypes: Float", "formula-entry"),
        (HEAD + "x\n  ufunc_inner_loop: f (Float)", "formula-entry"),
        (HEAD + "x\n  dispatch: {CPU: f}", "duplicate-kernel"),
        (HEAD + "x\n  dtypes: Long", "unknown-dtype"),
        (HEAD + "x\n- func: _f_backward() -> int", "duplicate-operator"),
        (HEAD + "x * k\n- func: _dynamic_f() -> int", "duplicate-operator"),
    ],
)
def test_a_bad_entry(library_file, errors, entry, code):
    found = errors(library_file(entry), "cpp")
    assert [diagnostic.code for diagnostic in found if diagnostic.severity == "error"] == [code]


def test_pytorchs_tree_has_no_formulas(tree_file, errors):
    assert "formula-entry" in [diagnostic.code for diagnostic in errors(tree_file(HEAD + "x * y * k"))]


def test_all_mistakes_and_unused_names_are_reported(library_file, errors):
    assert [diagnostic.location.column for diagnostic in errors(library_file(HEAD + "a * foo(x) + b"))] == [16, 20, 29]
    found = errors(library_file(HEAD + "|\n    t = x\n    - y"))
    assert [(diagnostic.code, diagnostic.location.line) for diagnostic in found] == [("formula-unused", 5)]
    (warning,) = schemac.check(library_file(HEAD + "x * k"))
    assert (warning.severity, warning.message) == ("warning", "the formula does not use `y`")


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("-x ** 2", "-(x ** 2)"),
        ("x ** y ** -k", "x ** (y ** (-k))"),
        ("x - y - k / x * y", "(x - y) - ((k / x) * y)"),
        ("where(not x < y and y < k or x, x, y)", "where((~(x < y) & (y < k)) | (x != 0), x, y)"),
        ("|\n\n    t = x *\n      y  # product\n\n    -t\n", "-(x * y)"),
        ("x * y + y * x", "t = x * y; t + t;"),
        ("x = x.exp(); torch.maximum(x, F.softplus(y))", "max(exp(x), softplus(y))"),
        ("x.clamp(min=k)", "clamp(x, k, inf)"),
        ("x.masked_fill(y, k)", "where(y, k, x)"),
        ("y if k > 0 else x", "where(k > 0, y, x)"),
        ("where(x < y & y < k | x, x, y)", "where(x < y and y < k or x, x, y)"),
        ("|\n    in = x\n      lambda = y\n    in * lambda", "x * y"),
    ],
)
def test_two_spellings_of_one_formula(formula, text, same):
    assert formula(text) == formula(same)


def test_gradients_share_their_steps(library_file):
    library = schemac.analyze(library_file(HEAD + "x * sigmoid(x) * y + k"))
    assert [str(operator.schema) for operator in library.operators[1:]] == [
        "_f_backward(Tensor? grad0, Tensor? x, Tensor? y, float k, int wanted) -> Tensor[]"
    ]
    assert [step.function for step in library.operators[-1].formula.steps].count("sigmoid") == 1
    assert [function.name for function in library.python_functions] == ["f"]


def test_deep_nesting_needs_no_recursion(formula):
    assert formula("(" * 20_000 + "x" + ")" * 20_000) == formula("x")


WORDS = [
    "x",
    "y",
    "k",
    "t",
    "=",
    "1e999",
    "0",
    "(",
    ")",
    ",",
    ";",
    "\\n",
    "**",
    "-",
    "<",
    "not ",
    "&",
    "where(",
    "pow(",
    "é",
]


@given(words=st.lists(st.sampled_from(WORDS), max_size=9))
def test_any_text_gives_a_result_or_a_diagnostic(library_file, words):
    found = schemac.check(library_file(f'{HEAD}"{"".join(words)}"'), ["cpu", "cuda", "registration"])
    assert all(diagnostic.location.line == 4 for diagnostic in found)
