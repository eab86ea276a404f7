"""The hint for an unknown function never suggests a formula that computes something else."""

import itertools
import math
import re

import numpy
import pytest
import torch
import torch.nn.functional as F

import schemac
from harness import eager
from schemac.formulas.reading import SAME_AS


def test_a_function_of_pytorch_or_numpy_is_never_taken_for_a_misspelling(library_file):
    modules = (torch, F, torch.special, numpy, math)
    names = sorted({name for module in modules for name in dir(module) if re.fullmatch(r"[a-z]\w*[a-z\d]", name)})
    entries = [
        f"- {{func: 'f{index}(Tensor x) -> Tensor', elementwise: {name}(x)}}" for index, name in enumerate(names)
    ]
    hints = {error.message: error.hint for error in schemac.check(library_file("\n".join(entries)))}
    assert "the functions are" in hints["unknown function `elu`"]
    assert {message: hint for message, hint in hints.items() if "did you mean" in hint} == {}


@pytest.mark.parametrize(("name", "formula"), SAME_AS.items())
def test_a_suggested_formula_has_the_values_and_gradients_of_the_function(name, formula):
    name = name.replace("around", "round")  # NumPy's name for it
    theirs = next(getattr(module, name) for module in (torch, F, torch.special) if hasattr(module, name))
    parameters = sorted(set(re.findall(r"\b[xyz]\b", formula)))
    points = torch.tensor(
        list(itertools.product([-100, -0.5, 0.5, 2, 100], repeat=len(parameters))), dtype=torch.float64
    )
    points.requires_grad_()
    values = [function(*points.unbind(1)) for function in (eager.function(", ".join(parameters), formula), theirs)]
    gradients = [torch.autograd.grad(value.sum(), points) for value in values]
    torch.testing.assert_close((values[0], gradients[0]), (values[1], gradients[1]), equal_nan=True)
