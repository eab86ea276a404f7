"""`schemac executorch` writes the files that ExecuTorch's generator writes, with the same declarations."""

import re

import pytest

from harness import executorch, toolchain
from tests.support.declarations import declarations
from tests.support.folders import on_disk
from tests.support.interfaces import interface, registered

pytestmark = pytest.mark.slow
SELECTION = """
operators:
  aten::add.out: {include_all_overloads: false}
  aten::topk.values: {include_all_overloads: false}
  aten::allclose.out: {include_all_overloads: false}
  aten::cat.out: {include_all_overloads: false, is_root_operator: false}
et_kernel_metadata:
  aten::add.out: ["v1/6;0|6;0|6;0|6;0"]
  aten::topk.values: [default]
  aten::allclose.out: [default]
"""
BOTH = f"--functions-yaml-path {executorch.PORTABLE} --custom-ops-yaml-path {executorch.CUSTOM}"
FLAGS = [
    BOTH,
    f"--custom_ops_yaml_path {executorch.ROOT}/kernels/quantized/quantized.yaml --rocm",
    f"{BOTH} --manual_registration --add-exception-boundary --static-dispatch-backend CPU",
    f"{BOTH} --generate headers",
    f"{BOTH} --generate sources --dry-run",
    f"{BOTH} --op_selection_yaml_path SELECTION",
    f"{BOTH} --op-selection-yaml-path SELECTION --use_aten_lib",
]


def both(folder, flags):
    (folder / "selection.yaml").write_text(SELECTION)
    words = flags.replace("SELECTION", str(folder / "selection.yaml")).split()
    results = []
    for generate, out in ((executorch.generate, folder / "ours"), (executorch.generate_with_peer, folder / "theirs")):
        generate(out, "-o", out / "generated.cmake", *words)
        results.append(on_disk(out))
    return results


def essence(path, text):
    if path.endswith(".cmake"):
        return interface(path, text)
    if path == "RegisterSchema.cpp":
        return sorted(re.findall(r'"(\w[^"]*\) -> [^"]*)"', text))
    if path.endswith(".cpp"):
        return sorted(re.findall(r'Kernel\(\s*"([^"]+)"', text)), registered(text)
    return {declared for declared in declarations(text) if not declared[1].startswith("#")}


def assert_alike(ours, theirs, but=()):
    assert ours.keys() == theirs.keys()
    for path in theirs.keys() - but:
        assert essence(path, ours[path]) == essence(path, theirs[path]), path


@pytest.mark.parametrize("flags", FLAGS, ids=lambda flags: flags.rpartition(".yaml")[2])
def test_flags(flags, tmp_path):
    ours, theirs = both(tmp_path, flags)
    # In ATen mode, the peer declares ATen's kernels a second time.
    assert_alike(ours, theirs, but=["NativeFunctions.h"] if "--use_aten_lib" in flags else [])


@pytest.mark.parametrize("path", executorch.KERNEL_FILES, ids=lambda path: str(path.relative_to(executorch.ROOT)))
def test_each_file_of_the_wheel(path, tmp_path):
    ours, theirs = both(tmp_path, f"--functions-yaml-path {path}")
    assert_alike(ours, theirs, but=["Functions.h"])
    # Where two of the peer's functions have one signature, ours has the second under another name.
    assert essence("Functions.h", ours["Functions.h"]) >= essence("Functions.h", theirs["Functions.h"])
    table = tmp_path / "ours/RegisterCodegenUnboxedKernelsEverything.cpp"
    assert table.read_text().count("Kernel(") == len(re.findall(r"^ *kernel_name:", path.read_text(), re.M))
    toolchain.run(*executorch.compiler("-fsyntax-only", "-include", tmp_path / "ours/Functions.h"), table)
