"""Overlays, and the files of torchgen.gen_backend_stubs."""

import os
import re
import sys
import textwrap
from pathlib import Path

import pytest

import schemac
from harness import peer, toolchain, trees

HERE = Path(__file__).parent
DEVICE = HERE.parents[1] / "examples/device"
NPU = "dispatch_keys: {NPU: PrivateUse1}\noperators:\n"
STUBS = """
backend: XLA
cpp_namespace: torch_xla
supported: [abs, add.Tensor, add_.Tensor, add.out, empty.memory_format, mul.Tensor, sum.dim_IntList, expand_copy]
autograd: [max_pool2d]
symint: [empty.memory_format]
"""


@pytest.fixture
def overlay(tmp_path):
    def write(text):
        (tmp_path / "overlay.yaml").write_text(textwrap.dedent(text).lstrip("\n"))
        return tmp_path / "overlay.yaml"

    return write


@pytest.mark.slow
def test_a_device_outside_the_tree(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])  # for ninja
    printed = toolchain.run(sys.executable, HERE / "device_checks.py", tmp_path, env=os.environ | {"PATH": path})
    assert printed == "tensor([3., 6., 9.]) tensor([1., 3., 6.]) tensor([1., 4., 9.])\npassed\n"


def test_an_overlay_on_pytorchs_build(tmp_path):
    source = trees.make_tree(tmp_path, trees.entries_of(["add", "abs"]))
    (tmp_path / "npu.yaml").write_text(
        f"{NPU}- {{op: add.out, dispatch: {{NPU: add_npu}}}}\n- {{op: abs, dispatch: {{NPU: abs_npu}}}}\n"
        "- {func: 'fresh(Tensor self) -> Tensor', dispatch: {'CPU, NPU': fresh}, autogen: fresh.out}"
    )
    out = trees.generate(tmp_path / "out", "--overlay", tmp_path / "npu.yaml", "--per-operator-headers", source=source)
    text = (out / "ATen/RegisterNPU_0.cpp").read_text()
    assert sorted(re.findall(r'kernels.impl\("(.*?)"', text)) == [
        "abs",
        "add.Tensor",
        "add.out",
        "add_.Tensor",
        "fresh",
    ]
    assert "TORCH_LIBRARY_IMPL(aten, PrivateUse1" in text
    assert "fresh.out(Tensor self" in (out / "ATen/RegisterSchema.cpp").read_text()


def test_an_overlay_on_a_library(library_file, overlay):
    path = library_file("- func: f(Tensor x) -> Tensor\n  dispatch: {CPU: f}")
    files = schemac.compile(
        path, ["cpp", "registration"], overlays=overlay(NPU + "- {op: f, dispatch: {NPU: g}}")
    ).files
    assert "c10::DispatchKey::PrivateUse1, &f_on_NPU" in files["lib/Register.cpp"]
    assert " g(const at::Tensor & x);" in files["lib/NativeFunctions.h"]


@pytest.mark.parametrize(
    ("entry", "code", "column", "hint"),
    [
        ("- {op: ad.out, dispatch: {NPU: f}}", "unknown-operator", 8, "did you mean `add.out`?"),
        ("- {op: abs, dispatch: {TPU: f}}", "unknown-dispatch-key", 24, "dispatch_keys"),
        ("- {op: add.out, dispatch: {CPU: f}}", "duplicate-kernel", 28, ""),
        ("- {op: abs, dispatch: {NPU: f_symint}}", "symint-kernel", 24, ""),
        ("- {op: abs, dispatch: {NPU: new}}", "reserved-name", 24, ""),
        ("- {func: 'abs(Tensor x) -> Tensor'}", "duplicate-operator", 11, "overload name"),
    ],
)
def test_mistakes(overlay, errors, entry, code, column, hint):
    path = overlay(NPU + entry)
    (error,) = errors(path)
    assert (error.code, str(error.location)) == (code, f"{path}:3:{column}")
    assert hint in error.hint
    assert not code.startswith("duplicate") or error.related.path.endswith("native_functions.yaml")


def interface(folder):
    """Returns the kernels that are declared in a folder, and the names that are registered under each dispatch key."""
    text = (folder / "XLANativeFunctions.h").read_text()
    declared = {"".join(declaration.split()) for declaration in re.findall(r"^\s*static .*;", text, re.M)}
    sources = {key: (folder / f"Register{key}.cpp").read_text() for key in ("XLA", "AutogradXLA")}
    return declared, {key: sorted(re.findall(r'\.impl\("(.*?)"', text)) for key, text in sources.items()}


@pytest.mark.slow
@pytest.mark.parametrize("more", ["", "use_out_as_primary: true\ndevice_guard: true"])
def test_backend_stubs_beside_torchgen(overlay, tmp_path, more):
    path = overlay(STUBS + more)
    toolchain.run(sys.executable, "-m", "torchgen.gen_backend_stubs", "-s", path, "-o", tmp_path / "peer")
    schemac.compile(path, ["registration"], tmp_path / "ours")
    assert interface(tmp_path / "ours") == interface(tmp_path / "peer")
    assert len(interface(tmp_path / "ours")[0]) == 9
    sources = sorted(tmp_path.glob("ours/*.cpp"))
    assert toolchain.run(*toolchain.compiler("-fsyntax-only"), *sources[1 : 2 + bool(more)]) == ""


def test_the_aten_option_names_the_file_to_extend(overlay):
    library = schemac.analyze(overlay(NPU + "- {op: abs, dispatch: {NPU: f}}"), aten=peer.ATEN_YAML)
    assert "NPU" in library.find("abs").keys
