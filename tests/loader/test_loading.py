import codecs
import pickle
import shutil

import attrs
import pytest

import schemac
from harness import peer
from schemac import ir


def test_a_library(example):
    library = schemac.analyze(example)
    assert (library.name, library.headers, library.sources) == ("fused", ("kernels.h",), ("kernels.cpp",))
    assert library.folder == example.parent
    assert library.find("rms_norm").kernels == (ir.Kernel("CPU", "rms_norm_cpu"),)
    assert library.find("blend").ufunc_loops == (ir.UfuncLoop("Generic", "blend", ("Floating", "Half", "BFloat16")),)
    location = library.find("rms_norm").origin.locate()
    assert example.read_text().splitlines()[location.line - 1][location.column - 1 :].startswith("func: rms_norm")


def test_the_ir_is_frozen_hashable_and_picklable(example):
    library = schemac.analyze(example)
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        library.operators[0].structured = False
    copy = pickle.loads(pickle.dumps(library))
    assert (copy, hash(copy)) == (library, hash(library))


def test_a_bare_list_is_named_by_its_entries_or_by_option(tmp_path, errors):
    path = tmp_path / "ops.yaml"
    path.write_text("- func: mine::f(Tensor x) -> Tensor\n- func: g(Tensor x) -> Tensor")
    assert [operator.qualified_schema[:7] for operator in schemac.analyze(path).operators] == ["mine::f", "mine::g"]
    path.write_text("- func: f(Tensor x) -> Tensor")
    assert "given/Functions.h" in schemac.compile(path, library="given").files
    assert [error.code for error in errors(path)] == ["library-name"]


def test_pytorchs_side_files(aten):
    assert (
        ir.Tag("inplace_view", "This tag indicates if an operator *only* modifies the tensor metadata\n") in aten.tags
    )
    first = aten.deprecations[0]
    assert (len(aten.deprecations), first.callee, first.arguments) == (44, "add", ("self", "other", "alpha"))


@pytest.fixture
def checkout(tmp_path, tree_file):
    """Makes a source checkout with one operator and one deprecated signature."""
    path = tree_file("- func: f(Tensor self, Scalar k) -> Tensor")
    shutil.copytree(peer.ATEN / "templates", path.parent.parent / "templates")
    (tmp_path / "tools/autograd").mkdir(parents=True)
    (tmp_path / "tools/autograd/deprecated.yaml").write_text("- name: f(Tensor self) -> Tensor\n  aten: f(self, 1)")
    (tmp_path / "version.txt").write_text("2.13.0a0\n")
    return path


def test_a_source_checkout(checkout):
    result = schemac.compile(checkout, ["cpp"])
    assert len(result.library.python_functions[0].overloads) == 2
    assert "ATen/ops/f.h" in result.files


def test_side_files_named_by_options(checkout, tmp_path):
    moved = shutil.copy(checkout, tmp_path / "native_functions.yaml")
    options = {"tags": checkout.with_name("tags.yaml"), "deprecated": tmp_path / "tools/autograd/deprecated.yaml"}
    result = schemac.compile(moved, ["cpp"], templates=peer.ATEN / "templates", **options)
    assert result.files == schemac.compile(checkout, ["cpp"]).files
    assert len(result.library.deprecations) == 1


def test_cpp_for_an_unknown_release_is_refused(checkout, tmp_path, errors):
    (tmp_path / "version.txt").write_text("2.99.0a0\n")
    assert len(schemac.analyze(checkout).operators) == 1
    assert [error.code for error in errors(checkout, ["cpp"])] == ["unknown-release"]
    assert schemac.compile(checkout, ["cpp"], release="2.13.0").files
    (tmp_path / "mine.toml").write_text('releases = ["2.99"]\n[cpp_types]\nScalar = "at::Scalar"')
    assert "at::Scalar k)" in schemac.compile(checkout, ["cpp"], profile=tmp_path / "mine.toml").files["ATen/ops/f.h"]


def test_templates_that_are_missing_or_have_unknown_holes(checkout, errors):
    template = checkout.parent.parent / "templates/Function.h"
    template.write_text("\n  ${novel}\n")
    (error,) = errors(checkout, ["cpp"])
    assert (error.code, str(error.location)) == ("unknown-hole", f"{template}:2:3")
    shutil.rmtree(template.parent)
    assert [error.code for error in errors(checkout, ["cpp"])] == ["missing-templates"]


@pytest.mark.parametrize(
    "text",
    [
        "dispatch_keys = 1 1",
        "dispatch_key = []",
        "cpp_export = 1",
        "python_skips = ['(']",
        "python_shards = 0",
        "outputs.functions.path = '{lib}.h'",
    ],
)
def test_a_bad_profile(example, tmp_path, errors, text):
    (tmp_path / "mine.toml").write_text(text)
    assert {error.code for error in errors(example, profile=tmp_path / "mine.toml")} == {"bad-profile"}


CLEAN = """\
library: lib
operators:
- func: f(Tensor x, str s="a, b") -> Tensor
  dispatch:
    CPU, CUDA: "on"
  device_guard: False
  tags: [pointwise]
- func: g(Tensor x) -> Tensor
  dispatch:
    CPU: "no"
  device_guard: False
  tags: [pointwise]
"""
AS_USERS_WRITE_IT = """\
---
library: 'lib'   # größe
sources:
operators:
  - &base
    func: >
      f(Tensor x,
        str s="a, b")
      -> Tensor
    dispatch: {"CPU,CUDA": on}
    device_guard: false
    tags: pointwise
  - <<: *base
    func: lib::g( Tensor x )->Tensor
    dispatch:
      CPU: no
"""
ENCODINGS = {
    "utf-8": str.encode,
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_a_file_as_users_save_it(tmp_path, errors, encode):
    path = tmp_path / "ops.yaml"
    path.write_text(CLEAN)
    clean = schemac.compile(path).files
    path.write_bytes(encode(AS_USERS_WRITE_IT))
    assert schemac.compile(path).files == clean
    path.write_bytes(encode(AS_USERS_WRITE_IT.replace("str s", "Str s")))
    (error,) = errors(path)
    assert (error.location.line, error.location.column, error.location.line_text) == (8, 9, '        Str s="a, b")')


def test_a_release_is_never_a_number(example):
    with pytest.raises(TypeError, match="must be text"):
        schemac.analyze(example, release=2.10)
