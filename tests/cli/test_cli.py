import subprocess
import sys

import pytest

import schemac
from harness import peer
from schemac.cli import main
from tests.support.folders import on_disk


def test_the_command_writes_what_the_library_returns(example, tmp_path):
    assert (
        main(["compile", str(example), "-b", "cpp,cpu", "-b", "pyi", "--per-operator-headers", "-o", str(tmp_path)])
        == 0
    )
    assert on_disk(tmp_path) == schemac.compile(example, ["cpp", "cpu", "pyi"], per_operator_headers=True).files


def test_the_installed_pytorch(tmp_path):
    assert main(["compile", "--torch", "-o", str(tmp_path), "--devices", "mps"]) == 0
    assert on_disk(tmp_path) == schemac.compile(peer.ATEN_YAML, devices=["mps"]).files


def test_bad_input_exits_with_1(library_file, tmp_path):
    path = library_file("- func: f(Tensr x) -> Tensor")
    command = [sys.executable, "-m", "schemac", "compile", path, "-o", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"{path}:3:11: error: unknown type `Tensr`")


def test_warnings_go_to_stderr(library_file, tmp_path, capsys):
    path = library_file("- func: f(Tensor x, int n) -> Tensor\n  elementwise: x")
    assert main(["compile", str(path), "-o", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().err.startswith(f"{path}:4:16: warning: ")


def test_an_unknown_device(tmp_path, capsys):
    assert main(["compile", "--torch", "--devices", "mpss", "-o", str(tmp_path)]) == 1
    assert "[bad-option]\n    hint: did you mean `mps`?" in capsys.readouterr().err


def test_without_pytorch(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torchgen", None)
    assert main(["check", "--torch"]) == 1
    assert "[no-pytorch]" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line", ["", "compile -o x", "compile a.yaml", "compile a --torch -o x", "compile a -b c++ -o x"]
)
def test_bad_usage_exits_with_2(line):
    with pytest.raises(SystemExit) as raised:
        main(line.split())
    assert raised.value.code == 2
