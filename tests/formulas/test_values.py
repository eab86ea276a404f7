"""Every function, and formulas drawn at random, beside eager PyTorch: values, gradients and edges."""

import itertools
import math

import pytest
import torch
import yaml
from hypothesis import Phase, given, settings

from harness import eager
from schemac import testing
from schemac.formulas.functions import FUNCTIONS

pytestmark = pytest.mark.slow
PARAMETERS = ["Tensor x", "Tensor y", "Tensor z"]
CALLS = {
    name: f"{name}({', '.join('xyz'[: len(function.derivatives)])})"
    for name, function in FUNCTIONS.items()
    if function.is_public
} | {"gelu_tanh": "gelu(x, approximate='tanh')"}
OTHERS = {"quotient": "x / y", "raised": "x ** k", "exponential": "k ** x", "bounded": "clamp(x, -1, k)", "minus": "-x"}
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.5, 3.0, math.inf, -math.inf, math.nan]
ULPS = 4


def drawn_formulas():
    texts = []

    @settings(max_examples=16, phases=[Phase.generate])
    @given(testing.formulas(["x", "y"], ["k"]))
    def draw(text):
        texts.append(text)

    draw()
    return {f"drawn{index}": text for index, text in enumerate(texts)}


DRAWN = drawn_formulas()
FORMULAS = CALLS | OTHERS | DRAWN


def tensor_count(name):
    return 2 if name in [*DRAWN, "quotient"] else 1 if name in OTHERS else len(FUNCTIONS[name].derivatives)


def parameters(name):
    return ", ".join([*PARAMETERS[: tensor_count(name)], "float k"])


@pytest.fixture(scope="module")
def both(load, tmp_path_factory):
    """Maps each case's name to the generated operator and to the same formula in eager PyTorch."""
    entries = [
        {
            "func": f"f_{name}({parameters(name)}) -> Tensor",
            "elementwise": text,
            "dtypes": "Double" if name in DRAWN else "Floating",
        }
        for name, text in FORMULAS.items()
    ]
    path = tmp_path_factory.mktemp("values") / "ops.yaml"
    path.write_text(yaml.safe_dump({"library": "values", "operators": entries}))
    with pytest.warns(UserWarning, match="does not use `k`"):
        ops = load(path)
    return {
        name: (getattr(ops, f"f_{name}"), eager.function(parameters(name), text)) for name, text in FORMULAS.items()
    }


def results(function, tensors, k, wanted=None):
    """Returns the function's value, and then the gradient of each tensor. An absent gradient counts as zero."""
    leaves = [tensor.clone().requires_grad_(wanted in (None, index)) for index, tensor in enumerate(tensors)]
    value = function(*leaves, k)
    if value.requires_grad:
        value.backward(torch.full_like(value, 1.5))
    return [value.detach(), *(torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", CALLS | OTHERS)
def test_edges_and_kinks(both, name, dtype):
    ours, theirs = both[name]
    tensors = torch.tensor(list(itertools.product(EDGES, repeat=tensor_count(name))), dtype=dtype).unbind(1)
    if name == "gelu":  # in float32, oneDNN's kernel gives NaN at infinity
        theirs = lambda x, k: both[name][1](x.double(), k).to(dtype)  # noqa: E731
    for k in (0, 0.5, -0.5, 1, -1, 2, -2, 3, 4, 2.5, 7) if "k" in FORMULAS[name] else (0,):
        got, expected = results(ours, tensors, k), results(theirs, tensors, k)
        torch.testing.assert_close(got, expected, equal_nan=True, msg=lambda text, k=k: f"k={k}: {text}")
        if name not in ("max", "min", "clamp", "bounded"):  # of two zeros, PyTorch's own loops pick differently
            is_zero = expected[0] == 0
            assert torch.equal(got[0].signbit()[is_zero], expected[0].signbit()[is_zero]), k


@pytest.mark.parametrize("wanted", [None, 0, 1])
@pytest.mark.parametrize("name", DRAWN)
def test_random_formulas(both, name, wanted):
    torch.manual_seed(0)
    tensors = [torch.randn(5, 67, dtype=torch.float64), torch.randn(5, 67, dtype=torch.float64)]
    ours, theirs = (results(implementation, tensors, 0.75, wanted) for implementation in both[name])
    torch.testing.assert_close(ours, theirs, equal_nan=True, msg=lambda text: f"{DRAWN[name]}: {text}")


@pytest.mark.parametrize("name", [name for name in CALLS if tensor_count(name) == 1])
def test_the_error_bound(both, name):
    """The error is measured on every 1,021st float, and densely in the range where most inputs lie."""
    ours, theirs = both[name]
    x = torch.cat([torch.arange(-(2**31), 2**31, 1021).int().view(torch.float32), torch.linspace(-12, 12, 2**21)])
    got, exact = ours(x, 0), theirs(x.double(), 0)
    is_normal = exact.float().isfinite() & (exact.abs() >= 2.0**-126)
    if name in ("sigmoid", "silu", "sinh", "cosh"):  # as in PyTorch, exp overflows a little before they must
        is_normal &= x.abs() < 88.5
    size = x.double() if name.startswith("gelu") else exact  # as in PyTorch, its negative tail is a difference
    unit = torch.ldexp(torch.ones_like(exact), size.frexp().exponent - 24)
    worst = ((got - exact).abs() / unit)[is_normal].max().item()
    print(f"{name}: {worst:.2f} ulp")
    assert worst <= (1 if name == "exp" else ULPS)
    assert torch.equal(got.isnan(), exact.isnan())
    assert got[exact.abs() < 2.0**-126].abs().le(2.0**-125).all()


@pytest.mark.parametrize(("name", "peak"), [("cos", 0), ("sin", math.pi / 2), ("tanh", 10), ("erf", 4)])
def test_bounded_functions_reach_one_and_never_pass_it(both, name, peak):
    values = both[name][0](torch.cat([torch.tensor([peak]), peak + torch.linspace(-1e-3, 1e-3, 2**16)]), 0)
    assert values[0] == values.max() == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ["gelu", "gelu_tanh", "logsigmoid", "silu", "softplus"])
def test_activations_far_from_zero(both, name, dtype):
    x = torch.tensor([-1e4, -100, -30, -20, 19.9, 20, 20.1, 30, 100, 1e4], dtype=dtype)
    got, expected = (results(function, [x], 0) for function in both[name])
    torch.testing.assert_close(got, expected)


@pytest.mark.parametrize("name", CALLS | OTHERS)
def test_the_unfused_form_has_the_same_values(both, name):
    ours, theirs = both[name]
    tensors = torch.tensor(list(itertools.product(EDGES, repeat=tensor_count(name))), dtype=torch.float64).unbind(1)
    got = torch.vmap(lambda *values: ours(*values, 2.5))(*tensors)
    torch.testing.assert_close(got, theirs(*tensors, 2.5), equal_nan=True)
