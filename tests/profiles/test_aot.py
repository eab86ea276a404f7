"""Tests the declarations of AOT kernels. `make compare` compares the stubs with torchgen's; running.py runs them."""

import pytest

import schemac
from harness import trees

TOPK = 'ATEN_OP = "topk"\nDISPATCH_KEY = "CUDA"\n'


@pytest.fixture
def declared(tmp_path):
    def make(*texts):
        aten = trees.make_later_tree(tmp_path, trees.entries_of(["topk", "gt", "median"]))
        (tmp_path / "version.txt").write_text("2.16.0")
        trees.declare_aot(tmp_path, texts)
        return aten / "native/native_functions.yaml"

    return make


def test_only_the_declared_key_tries_the_kernel(declared):
    source = declared(TOPK + "raise SystemExit")
    files = schemac.compile(source, ["cpp", "registration"]).files
    assert {path for path, text in files.items() if "topk_aot_stub" in text} == {
        *("ATen/NativeAotStubs.h", "ATen/NativeAotStubs.cpp", "ATen/RegisterCUDA_0.cpp")
    }
    assert not any("aot_stub" in text for text in schemac.compile(source, ["registration"], aot_ops="").files.values())
    assert "fails" not in schemac.explain(source, "median").partition("registration")[2].partition("aoti")[0]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["def ("], "invalid syntax"),
        (["def declarations(): ..."], "computes its declarations"),
        (['ATEN_OP = "topk"'], "`DISPATCH_KEY` must be set once"),
        ([TOPK + "UNCONDITIONAL = 1"], "to a literal bool"),
        ([TOPK + "if x:\n  UNCONDITIONAL = True"], "`UNCONDITIONAL` must be set once"),
        ([TOPK + "from x import STRUCTURED"], "`STRUCTURED` must be set once"),
        ([TOPK.replace("topk", "gt")], "may be any of gt.Scalar, gt.Tensor"),
        ([TOPK.replace("topk", "median")], "names no functional, structured"),
        ([TOPK + "STRUCTURED = False"], "names no functional, unstructured"),
        ([TOPK.replace("CUDA", "SparseCUDA")], "not the dispatch key of a device"),
        ([TOPK, TOPK], "already has a CUDA kernel"),
    ],
)
def test_bad_declarations(declared, errors, texts, message):
    (error,) = errors(declared(*texts))
    assert (error.code, error.location.path[-7:]) == ("bad-aot-hook", "/aot.py")
    assert message in error.message


def test_an_earlier_release_has_none(declared, errors, tmp_path):
    source = declared(TOPK)
    assert "ATen/NativeAotStubs.h" not in schemac.compile(source, ["cpp"], release="2.14").files
    assert [error.code for error in errors(source, release="2.14", aot_ops=tmp_path)] == ["bad-option"]
