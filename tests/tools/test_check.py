import json

import pytest

import schemac
from harness import peer
from schemac.cli import main


def test_an_out_variant_that_differs_in_one_argument(library_file):
    path = library_file("""
        - func: f(Tensor x, int dim=0) -> Tensor
        - func: f.out(Tensor x, int dim=1, *, Tensor(a!) out) -> Tensor(a!)
        """)
    (warning,) = schemac.check(path)
    assert (warning.code, warning.severity, warning.location.column, warning.related.line) == (
        "near-variant",
        "warning",
        29,
        3,
    )
    assert "it has `int dim=1` in place of `int dim=0`" in warning.message


def test_an_overload_that_is_never_reached(library_file):
    path = library_file("- func: f.a(Tensor x, Scalar k, int n=1) -> Tensor\n- func: f.b(Tensor x, int k) -> Tensor")
    (warning,) = schemac.check(path)
    assert (warning.code, {warning.location.line, warning.related.line}) == ("unreachable-overload", {3, 4})


def test_a_backends_mistakes_are_found_too(library_file):
    source = library_file("- func: f(Union(int, str) x) -> int")
    assert {diagnostic.code for diagnostic in schemac.check(source)} == {"no-cpp-type"}


def test_good_files_pass(example):
    assert schemac.check(example) == schemac.check(example.parents[1] / "device/npu.yaml") == ()
    assert {diagnostic.severity for diagnostic in schemac.check(peer.ATEN_YAML)} <= {"warning"}


def test_all_mistakes_as_json(library_file, capsys):
    path = library_file(
        "- func: f(int a, int a) -> int\n- func: g(Tensr x) -> int\n- func: h() -> int\n  doc: a\n  doc: b"
    )
    assert main(["check", str(path), "--json"]) == 1
    found = json.loads(capsys.readouterr().out)
    places = [
        [place and (place["line"], place["column"]) for place in (error["location"], error["related"])]
        for error in found
    ]
    assert [error["code"] for error in found] == ["duplicate-argument", "unknown-type", "duplicate-key"]
    assert places == [[(3, 15), (3, 22)], [(4, 11), None], [(7, 3), (6, 3)]]


def test_a_clash_shows_both_lines(library_file):
    (error,) = schemac.check(library_file("- func: f(int a) -> int\n- func: f(bool b) -> int"))
    assert str(error).count("^") == 2
    assert "f(int a)" in str(error)


@pytest.mark.parametrize("command", ["check {}", "explain {} f", "diff {} {}", "compile {} -o {}.out"])
def test_every_command_reports_bad_input(library_file, capsys, command):
    path = library_file("- func: f(int n=banana) -> int")
    assert main([word.format(path) for word in command.split()]) == 1
    assert capsys.readouterr().err.startswith(f"{path}:3:17: error: `banana` is not a value [bad-default]")
