"""Replaces libtorch's kernels by generated ones, and compares OpInfo's results before and after."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import schemac
from harness import toolchain
from tests.support import libtorch

RUNNING = Path(__file__).parent.parent / "backends/aten/running"
# Library -> its sources. Each has one wrapper for an operator.
LIBRARIES = {
    "CPU": ["RegisterCPU_*"],
    "Meta": ["RegisterMeta_*"],
    "implicit": ["RegisterCompositeImplicitAutograd_*"],
    "explicit": ["RegisterCompositeExplicitAutograd_*", "CompositeViewCopyKernels"],
    "non-functional": ["RegisterCompositeExplicitAutogradNonFunctional_*", "CompositeViewCopyKernels"],
    "BackendSelect": ["RegisterBackendSelect"],
    "Functionalize": ["RegisterFunctionalization_*", "ViewMetaClasses"],
}
_COUNTING = ["-finstrument-functions", "-finstrument-functions-exclude-file-list=/include/"]
# An out variant that also writes to an input. These have tests of their own.
_WRONG_IN_TORCHGEN = re.compile(r"functionalized out (_native_batch_norm_legit|_batch_norm_with_update)")
# So that what nothing has written to, and the order of samples that OpInfo takes from sets, are the same in both runs.
_REPEATABLE = {"PYTHONHASHSEED": "0", "MALLOC_PERTURB_": "191", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
_KERNEL = re.compile(r"::wrapper_\w+\(|^at::functionalization::\w+\(c10::DispatchKeySet")


def build(out, flags, libraries=LIBRARIES):
    """Library -> its file."""
    sources = {
        name: [path for pattern in patterns for path in sorted(out.glob(f"ATen/{pattern}.cpp"))]
        for name, patterns in libraries.items()
    }
    distinct = sorted({path for paths in sources.values() for path in paths}, key=lambda path: -path.stat().st_size)
    libtorch.in_parallel(lambda path: toolchain.compile_object(path, *flags, *libtorch.WARNINGS, *_COUNTING), distinct)
    counter = toolchain.compile_object(shutil.copy(RUNNING / "coverage.cpp", out), "-O1")
    return {
        name: libtorch.link_beside(out / f"{name}.so", [*(f"{path}.o" for path in paths), counter])
        for name, paths in sources.items()
    }


def compare(out, source, libraries, names, samples):
    """The digests with libtorch's kernels, and with ours."""

    def run(side):
        job = {"libraries": list(map(str, libraries.values())) * (side == "ours"), "report": f"{out}/{side}.json"}
        (out / f"{side}.job").write_text(json.dumps(job | {"names": names, "samples": samples, "variants": variants}))
        toolchain.run(sys.executable, RUNNING / "opinfo.py", out / f"{side}.job", env=os.environ | _REPEATABLE)
        return json.loads((out / f"{side}.json").read_text())

    variants = _variants(schemac.analyze(source / "native/native_functions.yaml"))
    return libtorch.in_parallel(run, ["stock", "ours"])


def _variants(library):
    """Operator -> its other variants, each with the names of its outs. Again without those that torchgen gets wrong."""
    return {
        member.name.text: [
            (each.name.text, [out.name for out in each.schema.outs])
            for each in group.operators
            if each is not member and not (each.schema.outs and each.schema.written)
        ]
        for group in library.groups
        for member in group.operators
        if not member.schema.outs
    }


def differences(stock, ours):
    assert stock.keys() == ours.keys()
    labels = [label for label in stock if ours[label] != stock[label] and not _WRONG_IN_TORCHGEN.match(label)]
    return [f"{label}: {ours[label][:300]} != {stock[label][:300]}" for label in labels]


def kernels_that_ran(library):
    """(how many ran, how many there are)"""
    ran = set(map(int, Path(f"{library}.ran").read_text().split()))
    kernels = {
        address for address, kind, name in libtorch.symbols(library, "-C") if kind in "Tt" and _KERNEL.search(name)
    }
    return len(kernels & ran), len(kernels)
