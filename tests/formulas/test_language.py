"""The steps that are read from `formula:` mean what the same text means in eager PyTorch."""

import pytest
import torch

import schemac
from tests.formulas.language_cases import CASES, library
from tests.support import steps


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
        actual, expected = steps.run(formulas[name], arguments), CASES[name].eager(arguments)
        torch.testing.assert_close(actual, expected, equal_nan=True)
        if leaves:
            torch.testing.assert_close(gradients(actual, leaves), gradients(expected, leaves), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_narrower_inputs_give_the_dtypes_of_eager(formulas, dtype):
    for name, case in CASES.items():
        arguments = case.inputs(dtype)
        actual, expected = steps.run(formulas[name], arguments), case.eager(arguments)
        assert [result.dtype for result in actual] == [result.dtype for result in expected], name
