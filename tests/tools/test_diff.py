import json
import zipfile

import pytest
import torch

import schemac
from harness import peer
from schemac.cli import main

BASE = "f(Tensor x, int n=1, *, float k=2) -> Tensor"
# The new schema, and whether it breaks callers.
CASES = {
    "f(Tensor x, int n=1, bool b=False, *, float k=2) -> Tensor": False,
    "f(Tensor x, int n=1, *, float k=2, bool b=False) -> Tensor": False,
    "f(Tensor x, int? n=1, *, float k=2) -> Tensor": False,
    "f(Tensor x, SymInt n=1, *, float k=2) -> Tensor": False,
    "f(Tensor x, int n=1, *, float k=2.0) -> Tensor": False,
    "f(Tensor x, int n=1, float k=2) -> Tensor": False,
    "f(Tensor x, int n=1, *, float k=2, bool b) -> Tensor": True,
    "f(Tensor x, int m=1, *, float k=2) -> Tensor": True,
    "f(Tensor x, int n=3, *, float k=2) -> Tensor": True,
    "f(Tensor x, int n, *, float k=2) -> Tensor": True,
    "f(Tensor x, *, int n=1, float k=2) -> Tensor": True,
    "f(Tensor x, bool b=False, int n=1, *, float k=2) -> Tensor": True,
    "f(Tensor x, int n=1) -> Tensor": True,
    "f(Tensor x, bool n=True, *, float k=2) -> Tensor": True,
    "f(Tensor(a!) x, int n=1, *, float k=2) -> Tensor": True,
    "f(Tensor x, int n=1, *, float k=2) -> (Tensor, Tensor)": True,
}


@pytest.fixture
def sides(tmp_path):
    def write(*texts):
        paths = [tmp_path / "old.yaml", tmp_path / "new.yaml"]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(f"library: lib\noperators:\n{text}")
        return list(map(str, paths))

    return write


@pytest.mark.parametrize(("schema", "breaks"), CASES.items())
def test_what_breaks_callers(sides, schema, breaks):
    (change,) = schemac.diff(*sides(f"- func: {BASE}", f"- func: {schema}"))
    assert (change.kind, change.is_breaking) == ("changed", breaks)
    is_compatible = torch._C.parse_schema(schema).is_backward_compatible_with(torch._C.parse_schema(BASE))
    assert not (breaks and is_compatible)


@pytest.mark.parametrize(("keys", "breaks"), [("CPU", True), ("CompositeExplicitAutograd", False)])
def test_a_lost_kernel(sides, keys, breaks):
    entries = [f"- func: {BASE}\n  dispatch: {{'{dispatched}': f}}" for dispatched in ("CPU, CUDA", keys)]
    assert [change.is_breaking for change in schemac.diff(*sides(*entries))] == [breaks]


def test_the_command(sides, capsys):
    paths = sides(f"- func: {BASE}\n- func: gone() -> int", f"- func: {BASE}\n- func: fresh() -> int")
    assert main(["diff", *paths]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "added lib::fresh() -> int",
        "removed lib::gone() -> int [breaking]",
        "1 added, 1 removed, 0 changed; 1 breaking",
    ]
    assert main(["diff", *paths, "--json", "--fail-on-breaking"]) == 1
    out, err = map(json.loads, capsys.readouterr())
    assert [(change["operator"], change["is_breaking"]) for change in out] == [
        ("lib::fresh", False),
        ("lib::gone", True),
    ]
    assert err[0]["code"] == "breaking-change"


def test_releases_as_a_wheel_a_folder_and_json(tmp_path, aten, capsys):
    with zipfile.ZipFile(tmp_path / "torch.whl", "w") as wheel:
        text = peer.ATEN_YAML.read_text().replace("is_nonzero(Tensor self)", "is_nonzero(Tensor self, int k)")
        wheel.writestr("torchgen/packaged/ATen/native/native_functions.yaml", text)
        wheel.write(peer.TAGS_YAML, "torchgen/packaged/ATen/native/tags.yaml")
    (tmp_path / "aten.json").write_text(schemac.to_json(aten))
    assert [change.operator for change in schemac.diff(tmp_path / "aten.json", tmp_path / "torch.whl")] == [
        "aten::is_nonzero"
    ]
    assert main(["diff", "torch", str(peer.ATEN.parents[2]), "--fail-on-breaking"]) == 0
    assert capsys.readouterr().out == "0 added, 0 removed, 0 changed; 0 breaking\n"


def test_the_mistakes_of_both_sides(tmp_path):
    (tmp_path / "bad.whl").write_text("no zip")
    with pytest.raises(schemac.CompileError) as raised:
        schemac.diff(tmp_path / "bad.whl", tmp_path)
    assert [error.code for error in raised.value.diagnostics] == ["unreadable-file"] * 2


@pytest.mark.parametrize(
    ("keys", "breaks"),
    [
        ("elementwise: x * y", []),
        ("elementwise: x + y", [True]),
        ("elementwise: x*y\n  dtypes: Float", [True]),
        ("dispatch: {CompositeExplicitAutograd: f}", [True]),
    ],
)
def test_a_formula(sides, keys, breaks):
    entries = [f"- func: f(Tensor x, Tensor y) -> Tensor\n  {body}" for body in ("elementwise: x*y", keys)]
    assert [change.is_breaking for change in schemac.diff(*sides(*entries))] == breaks
