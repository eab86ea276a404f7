"""The kernels of `formula:` give the shapes, dtypes, values and gradients of the same text in eager PyTorch."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

from tests.formulas.language_cases import CASES
from tests.support.rows import assert_like_eager, gradients, results_of, unfused

pytestmark = pytest.mark.slow

# Single functions of single elements have the same kernels under `elementwise`, whose tests run them all.
BUILT = {name: case for name, case in CASES.items() if not name.startswith(("method_", "binary_", "activation_"))}


def tolerance(name):
    """Eager PyTorch rounds the gradient of a cast to a narrow float, while a kernel keeps it in float."""
    return 5e-3 if ".bfloat16()" in BUILT[name].text else 2e-5


@pytest.fixture(scope="module")
def language(load, tmp_path_factory):
    path = tmp_path_factory.mktemp("language") / "ops.yaml"
    path.write_text("library: language\noperators:\n" + "".join(case.entry(name) for name, case in BUILT.items()))
    return load(path)


@pytest.mark.parametrize("name", BUILT)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_values_and_gradients_are_those_of_eager(language, name, dtype):
    for variant in (0, 1):
        assert_like_eager(getattr(language, name), BUILT[name], BUILT[name].inputs(dtype, variant), tolerance(name))


@pytest.mark.parametrize("name", BUILT)
def test_the_unfused_form_and_tracing_agree_with_the_kernel(language, name):
    case, operator = BUILT[name], getattr(torch.ops.language, name).default
    for dtype, variant in [(torch.float64, 0), (torch.bfloat16, 1)]:
        arguments = case.inputs(dtype, variant)
        expected = results_of(operator, case, arguments)
        assert [(got.dtype, got.shape) for got in expected] == [(got.dtype, got.shape) for got in case.eager(arguments)]
        with unfused():
            torch.testing.assert_close(results_of(operator, case, arguments), expected, equal_nan=True)
        with FakeTensorMode() as mode:
            traced = results_of(operator, case, tree_map_only(torch.Tensor, mode.from_tensor, arguments))
        assert [(got.dtype, got.shape, got.stride()) for got in traced] == [
            (got.dtype, got.shape, got.stride()) for got in expected
        ]


@pytest.mark.parametrize("name", BUILT)
def test_second_derivatives_are_those_of_eager(language, name):
    case = BUILT[name]
    arguments = {key: value + 0.01 if key == "x" else value for key, value in case.inputs().items()}  # off the kinks
    leaves = [
        value.requires_grad_() for value in arguments.values() if torch.is_tensor(value) and value.is_floating_point()
    ]
    actual = gradients(results_of(getattr(language, name), case, arguments), leaves, create_graph=True)
    expected = gradients(case.eager(arguments), leaves, create_graph=True)
    torch.testing.assert_close(actual, expected, rtol=tolerance(name), atol=tolerance(name))
    for got, wanted in zip(gradients(actual, leaves), gradients(expected, leaves), strict=True):
        known = wanted.isfinite()
        torch.testing.assert_close(got[known], wanted[known], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", BUILT)
def test_vmap_gives_what_a_loop_gives(language, name):
    case, function = BUILT[name], getattr(language, name)
    members = [case.inputs(variant=0), case.inputs(variant=2)]
    tensors = [key for key, value in members[0].items() if torch.is_tensor(value)]
    written = [argument.name for argument in case.arguments if argument.is_mutable]
    for batched in (tensors, [*written, *[key for key in tensors if key not in written][-1:]]):

        def call(given):
            return results_of(function, case, members[0] | given)

        stacked = {key: torch.stack([member[key] for member in members], -1) for key in batched}
        expected = [call({key: member[key] for key in batched}) for member in members]
        actual = torch.vmap(call, in_dims=-1)(stacked)
        torch.testing.assert_close(
            actual, [torch.stack(results) for results in zip(*expected, strict=True)], equal_nan=True
        )
