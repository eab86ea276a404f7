"""opinfo.py JOB.json: loads the libraries, runs OpInfo in every form, and writes a digest of each result."""

import hashlib
import itertools
import json
import sys
import warnings
from pathlib import Path

import torch
from torch.testing._internal import common_methods_invocations as database
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

JOB = json.loads(Path(sys.argv[1]).read_text())
DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)
# These give memory that nothing has written, or digits that differ from one run to the next.
UNREPEATABLE = ("empty", "lstsq", "resize")
# PyTorch's own kernels write out of bounds for these, when `out` is transposed.
NEED_USUAL_STRIDES = ("linalg.lu", "lu_unpack", "tril", "triu")
NON_FUNCTIONAL = torch._C.DispatchKey.CompositeExplicitAutogradNonFunctional
digests = {}


def describe(value, with_data):
    if not isinstance(value, torch.Tensor):
        return repr(value) if isinstance(value, bool | int | float | complex | str) else type(value).__name__
    is_strided = value.layout == torch.strided and not value.is_nested
    facts = f"{value.dtype} {value.device} {value.layout} {is_strided and (value.shape, value.stride())}"
    if not with_data or value.is_meta or value.is_nested or value.is_quantized:
        return facts
    dense = torch.empty(value.shape, dtype=value.dtype).copy_(value.detach().to_dense())
    return f"{facts} {hashlib.sha1(dense.reshape(-1).view(torch.uint8).numpy().tobytes()).hexdigest()[:12]}"


def copied(tensor):
    if tensor.layout != torch.strided or tensor.is_contiguous() or torch._debug_has_internal_overlap(tensor) == 1:
        return tensor.detach().clone()
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).copy_(tensor.detach())


def record(label, function, args, kwargs, prepare=copied):
    """Runs a call and stores its digest under `label`. Returns the result, or None for an error.

    The digest covers the arguments too, which the call may write to.
    """
    try:
        args, kwargs = tree_map_only(torch.Tensor, prepare, (args, kwargs))
        torch.manual_seed(0)
        result = function(*args, **kwargs)
    except Exception as error:
        # A failed assertion names its place in the source.
        message = str(error).partition("INTERNAL ASSERT")[0].partition("\n")[0][:200]
        digests[label] = f"error {type(error).__name__}: {'' if '0x' in message else message}"
        return None
    with_data = not any(word in label for word in UNREPEATABLE)
    digests[label] = "; ".join(describe(leaf, with_data) for leaf in tree_leaves((result, args, kwargs)))
    return result


def functionalized(function, remove):
    """Returns `function` under functionalize(). When views are removed too, it then writes to the results.

    That runs the inverse of each result that is a view, whose effect shows in the arguments.
    """

    def call(*args, **kwargs):
        result = function(*args, **kwargs)
        before = tree_map_only(torch.Tensor, torch.clone, result)
        for leaf in tree_leaves(result) if remove == "mutations_and_views" else ():
            if isinstance(leaf, torch.Tensor) and leaf.layout == torch.strided and 0 not in leaf.stride():
                leaf.zero_()
        return before, result

    return torch.func.functionalize(call, remove=remove)


def run_everywhere(label, function, args, kwargs):
    record(f"meta {label}", function, args, kwargs, lambda tensor: copied(tensor).to("meta"))
    for remove in ("mutations", "mutations_and_views"):
        record(f"functionalized {label} {remove}", functionalized(function, remove), args, kwargs)
    return record(f"cpu {label}", function, args, kwargs)


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.setdefault(func, tree_map_only(torch.Tensor, copied, (args, kwargs or {})))
        return func(*args, **kwargs or {})


def run_variants(label, function, args, kwargs):
    """Calls the variants of each operator that a sample uses, since Python reaches few generated variants otherwise."""
    args, kwargs = tree_map_only(torch.Tensor, copied, (args, kwargs))
    try:
        with Calls() as calls:
            function(*args, **kwargs)
    except Exception:
        return
    for op, (args, kwargs) in calls.seen.items():
        place, results = f"{label} {op}", record(f"cpu {label} {op}", op, args, kwargs)
        for name, outs in JOB["variants"].get(op.name().removeprefix("aten::"), ()):
            base, _, overload = name.partition(".")
            variant = getattr(getattr(torch.ops.aten, base), overload or "default")
            known = {argument.name for argument in variant._schema.arguments}
            given = dict(zip(outs, results if isinstance(results, tuple) else [results], strict=False))
            keywords = {key: kwargs[key] for key in kwargs if key in known} | tree_map_only(torch.Tensor, blank, given)
            run_everywhere(f"variant {place} {name}", variant, args, keywords)
            run_default(f"{place} {name}", variant, args, keywords)
        run_default(place, op, args, kwargs)


def run_default(label, op, args, kwargs):
    """Calls the composite kernel that serves the backends that have only the out variant, if there is one."""
    if op.has_kernel_for_dispatch_key(NON_FUNCTIONAL):
        record(f"default {label}", lambda *args, **kwargs: op._op_dk(NON_FUNCTIONAL, *args, **kwargs), args, kwargs)


def blank(tensor):
    return tensor.new_zeros(0) if tensor.layout == torch.strided else tensor


def mistyped(tensor):
    return torch.zeros(0, dtype=torch.int8)


def transposed(tensor):
    """Returns zeros of a tensor's shape, but not with the strides that `meta` asks for."""
    if tensor.layout != torch.strided or tensor.is_quantized:
        return tensor
    return tensor.new_zeros(tensor.shape[::-1]).permute(list(reversed(range(tensor.ndim))))


def run_sample(info, label, sample, is_first):
    sample.kwargs.pop("disable_fastpath", None)
    args, kwargs = (sample.input, *sample.args), sample.kwargs
    result = run_everywhere(f"functional {label}", info.op or info.inplace_variant, args, kwargs)
    if info.inplace_variant:
        run_everywhere(f"in-place {label}", info.inplace_variant, args, kwargs)
    if info.supports_out and result is not None:
        makers = [blank, mistyped] if info.name in NEED_USUAL_STRIDES else [blank, mistyped, transposed]
        for make in makers:
            out = tree_map_only(torch.Tensor, make, tuple(result) if isinstance(result, tuple) else result)
            run_everywhere(f"out {label} {make.__name__}", info.op, args, kwargs | {"out": out})
    if is_first:
        run_variants(label, info.op or info.inplace_variant, args, kwargs)


def drive(info):
    name = f"{info.name}.{info.variant_test_name}"
    supported = info.supported_dtypes("cpu")
    for dtype in [dtype for dtype in DTYPES if dtype in supported][:2] or sorted(supported, key=str)[:1]:
        for index, sample in enumerate(itertools.islice(info.sample_inputs("cpu", dtype), JOB["samples"])):
            run_sample(info, f"{name} {dtype} {index}", sample, index < 4)
    for index, case in enumerate(info.error_inputs("cpu") if info.error_inputs_func and info.op else ()):
        sample = case.sample_input
        record(f"cpu error {name} {index}", info.op, (sample.input, *sample.args), sample.kwargs, lambda tensor: tensor)


def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch._meta_registrations._meta_lib_dont_use_me_use_register_meta._destroy()  # these hide the C++ ones
    for library in JOB["libraries"]:
        torch.ops.load_library(library)
    kinds = ("unary", "binary", "pointwise", "reduce", "other")
    for info in itertools.chain(database.op_db, *(getattr(database, f"foreach_{kind}_op_db") for kind in kinds)):
        if JOB["names"] is None or info.name.replace("linalg.", "linalg_").rpartition(".")[2] in JOB["names"]:
            drive(info)
    Path(JOB["report"]).write_text(json.dumps(digests))


main()
