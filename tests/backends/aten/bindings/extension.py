"""Loads the extension that was built from generated bindings, and pairs each binding with PyTorch's own."""

import importlib
import os
import sys

import torch

import schemac

# The handwritten methods call helpers that libtorch_python does not export. Nothing here runs them.
sys.setdlopenflags(os.RTLD_LAZY)
generated = importlib.import_module("generated")


def _pair(function):
    if function.is_method:
        return generated.methods[function.name], getattr(torch._C.TensorBase, function.name)
    module = f"_{function.module or 'VariableFunctions'}"
    return getattr(getattr(generated, module), function.name), getattr(getattr(torch._C, module), function.name)


FUNCTIONS = schemac.analyze(schemac.installed_torch_yaml()).python_functions
# (name, module, is_method) -> (ours, PyTorch's)
BINDINGS = {(function.name, function.module, function.is_method): _pair(function) for function in FUNCTIONS}
