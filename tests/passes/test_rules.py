"""Runs the cases of rules.txt."""

from pathlib import Path

import pytest
from torchgen import gen

import schemac

CASES = [case.split("\n", 1) for case in Path(__file__).with_name("rules.txt").read_text().split("\n== ")[1:]]
IN_TREE = [case for case in CASES if "tree" in case[0]]


@pytest.mark.parametrize(("title", "marked"), CASES, ids=[title for title, _ in CASES])
def test_the_rule_is_reported_at_its_place(library_file, tree_file, errors, title, marked):
    in_tree = "tree" in title
    path = (tree_file if in_tree else library_file)(marked.replace("^", ""))
    before = marked[: marked.index("^")].split("\n")
    expected = (title.split()[0], len(before) + (0 if in_tree else 2), len(before[-1]) + 1)
    found = errors(path, [] if in_tree else ["cpp"])
    assert [(error.code, error.location.line, error.location.column) for error in found] == [expected]


def torchgen_accepts(path):
    try:
        functions = gen.parse_native_yaml(str(path), str(path.with_name("tags.yaml"))).native_functions
        gen.get_grouped_native_functions(functions)
        gen.get_grouped_by_view_native_functions(functions)
    except (AssertionError, RuntimeError):
        return False
    return True


@pytest.mark.parametrize(("title", "marked"), IN_TREE, ids=[title for title, _ in IN_TREE])
def test_torchgen_has_the_rule_too(tree_file, title, marked):
    """torchgen refuses each case too, except those marked `stricter`, most of which fail later in its generators."""
    assert torchgen_accepts(tree_file(marked.replace("^", ""))) == title.endswith("stricter")


def test_a_library_may_break_atens_conventions(library_file):
    path = library_file("""
        - func: add_(Tensor! out, Tensor x, Tensor!? residual, float lambda) -> ()
        - func: rand_out(Tensor x, *, Tensor(output!) result, int n) -> int
          dispatch: {CPU: k, PrivateUse1: k}
        - func: window(Tensor(a) x) -> (Tensor(a) view, int)
          dispatch: {CPU: window}
        """)
    assert len(schemac.compile(path).library.operators) == 3


def test_a_mutable_keyword_may_be_only_a_buffer(library_file):
    library = schemac.analyze(
        library_file("""
        - func: f(Tensor x, *, Tensor(a!)? workspace=None) -> ()
        - func: f.cached(Tensor x, *, Tensor(a!) keys, Tensor(b!) values) -> Tensor
        """)
    )
    schemas = [operator.schema for operator in library.operators]
    assert [(schema.kind, schema.cpp_name) for schema in schemas] == [("mutable", "f")] * 2
    assert [overload.out for overload in library.python_functions[0].overloads] == [None, None]


def test_a_void_operator_that_writes_nothing_is_warned_of(library_file):
    (warning,) = schemac.compile(library_file("- func: fill(Tensor out, float value) -> ()")).diagnostics
    assert (warning.severity, warning.code) == ("warning", "void-without-writes")


def test_a_profile_can_add_keys_and_spare_operators(tree_file, tmp_path):
    (tmp_path / "mine.toml").write_text('dispatch_keys = ["NPU"]\nexempt.no-tensor-result = ["f"]')
    path = tree_file("- func: f(Tensor x) -> int\n  dispatch: {NPU: f}")
    assert schemac.analyze(path, profile=tmp_path / "mine.toml").operators[0].keys == {"NPU"}


@pytest.mark.parametrize(("call", "column"), [("f(self, other)", 17), ("f(1, self)", 9), ("g(self)", 9)])
def test_a_deprecated_signature_must_make_a_real_call(tree_file, tmp_path, errors, call, column):
    (tmp_path / "old.yaml").write_text(f"- name: f(Tensor self) -> Tensor\n  aten: {call}")
    (error,) = errors(tree_file("- func: f(Tensor self, Scalar k) -> Tensor"), deprecated=tmp_path / "old.yaml")
    assert (error.code, str(error.location)) == ("deprecated-call", f"{tmp_path / 'old.yaml'}:2:{column}")
