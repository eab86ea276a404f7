"""The hint for an unknown function never suggests a formula that computes something else."""

import math
import re

import numpy
import torch
import torch.nn.functional as F

import schemac


def test_a_function_of_pytorch_or_numpy_is_never_taken_for_a_misspelling(library_file):
    modules = (torch, F, torch.special, numpy, math)
    names = sorted({name for module in modules for name in dir(module) if re.fullmatch(r"[a-z]\w*[a-z\d]", name)})
    entries = [
        f"- {{func: 'f{index}(Tensor x) -> Tensor', elementwise: {name}(x)}}" for index, name in enumerate(names)
    ]
    hints = {error.message: error.hint for error in schemac.check(library_file("\n".join(entries)))}
    assert "the functions are" in hints["unknown function `rrelu`"]
    assert {message: hint for message, hint in hints.items() if "did you mean" in hint} == {}
