"""Runs PyTorch's OpInfo samples through the generated bindings and through its own. Prints a JSON report."""

import functools
import itertools
import json
import warnings
from collections import Counter

import torch
from extension import BINDINGS
from torch.testing._internal import common_methods_invocations as database
from torch.utils._pytree import tree_map

SAMPLES_PER_OPERATOR = 12
DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)
# These give memory that nothing has written, or digits that differ from one run to the next.
UNREPEATABLE = ("empty", "lstsq", "resize")
uses_ours, reached, counts, differences = False, set(), Counter(), []


def switch(key, ours, stock):
    @functools.wraps(stock)
    def call(*args, **kwargs):
        if not uses_ours:
            return stock(*args, **kwargs)
        reached.add(key)
        return ours(*args, **kwargs)

    return call


def install_switches():
    """Replaces each of PyTorch's bindings, wherever Python code finds it, by a switch between it and ours."""
    switches = {stock: switch(key, ours, stock) for key, (ours, stock) in BINDINGS.items()}
    modules = [torch, torch._VF, torch.nn.functional, torch.linalg, torch.fft, torch.special, torch.sparse]
    modules += [getattr(torch._C, name) for name in ("_nn", "_linalg", "_fft", "_special", "_sparse", "_nested")]
    for owner in [*modules, torch.Tensor]:
        for name in set(dir(owner)) | {name for name, _, _ in BINDINGS}:
            found = getattr(owner, name, None) if name in dir(owner) or owner is torch._VF else None
            if type(found).__name__ in ("builtin_function_or_method", "method_descriptor") and found in switches:
                setattr(owner, name, switches[found])
    return lambda function: switches.get(function, function)


def copy(value):
    return value.detach().clone() if isinstance(value, torch.Tensor) else value


def same(ours, theirs, compare_values):
    # The extension's named tuples are other classes of the same name.
    if (type(ours).__module__, type(ours).__name__) != (type(theirs).__module__, type(theirs).__name__):
        return False
    if isinstance(ours, Exception):
        return True
    if isinstance(ours, tuple | list):
        fields = [getattr(result, "__match_args__", ()) for result in (ours, theirs)]
        return (
            fields[0] == fields[1]
            and len(ours) == len(theirs)
            and all(same(*pair, compare_values) for pair in zip(ours, theirs, strict=True))
        )
    if not isinstance(ours, torch.Tensor):
        return repr(ours) == repr(theirs)
    facts = [
        (
            tensor.shape,
            tensor.dtype,
            tensor.layout,
            tensor.requires_grad,
            tensor.is_sparse or tensor.layout != torch.strided or tensor.stride(),
        )
        for tensor in (ours, theirs)
    ]
    if facts[0] != facts[1] or not compare_values:
        return facts[0] == facts[1]
    try:
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
    except AssertionError:
        return False
    return True


def outcome(function, args, kwargs, with_ours):
    global uses_ours
    args, kwargs = tree_map(copy, (args, kwargs))
    torch.manual_seed(0)
    uses_ours = with_ours
    try:
        return function(*args, **kwargs), args[0], kwargs.get("out")
    except Exception as error:
        return error
    finally:
        uses_ours = False


def compare(name, form, function, sample, **extra):
    """Runs a sample through both bindings, records any difference, and returns PyTorch's result."""
    args, kwargs = (sample.input, *sample.args), sample.kwargs | extra
    theirs, ours = (outcome(function, args, kwargs, with_ours) for with_ours in (False, True))
    counts["errors" if isinstance(theirs, Exception) else form] += 1
    if not same(ours, theirs, not any(word in name for word in UNREPEATABLE)):
        differences.append(f"{name} as {form}: {ours!r:.200} != {theirs!r:.200}")
    return theirs


def blank(result):
    if isinstance(result, torch.Tensor):
        return torch.zeros_like(result)
    return tuple(map(blank, result)) if isinstance(result, tuple | list) else result


def drive(info, switched):
    dtypes = [dtype for dtype in DTYPES if dtype in info.supported_dtypes("cpu")][:2] or info.supported_dtypes("cpu")
    for dtype in sorted(dtypes, key=str)[:2]:
        for sample in itertools.islice(info.sample_inputs("cpu", dtype), SAMPLES_PER_OPERATOR):
            sample.kwargs.pop("disable_fastpath", None)
            for variants in (info, *info.aliases):
                result = variants.op and compare(info.name, "function", switched(variants.op), sample)
                if info.supports_out and isinstance(result, tuple):
                    compare(info.name, "out", switched(variants.op), sample, out=blank(result[0]))
                for form, function in [("method", variants.method_variant), ("in-place", variants.inplace_variant)]:
                    if function:
                        compare(info.name, form, switched(function), sample)
    for case in info.error_inputs("cpu") if info.error_inputs_func and info.op else ():
        compare(info.name, "function", switched(info.op), case.sample_input)


def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    switched = install_switches()
    foreach = [
        getattr(database, f"foreach_{kind}_op_db") for kind in ("unary", "binary", "pointwise", "reduce", "other")
    ]
    for info in itertools.chain(database.op_db, *foreach):
        drive(info, switched)
    print(json.dumps({"reached": len(reached), "bindings": len(BINDINGS), "calls": counts, "differences": differences}))


main()
