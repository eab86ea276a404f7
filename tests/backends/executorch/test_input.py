"""Kernel files: what they mean, and what is wrong with bad ones."""

import re
import subprocess
import sys
import textwrap

import pytest

import schemac
from harness import executorch, toolchain
from schemac.cli import main
from tests.support.folders import on_disk

KERNEL = "kernels: [{kernel_name: my::f}]"
KEYED = """
- func: my::f.out(Tensor x, Tensor? y, Tensor[] rest, *, Tensor(a!) out) -> Tensor(a!)
  type_alias: {T: [Float, Double]}
  dim_order_alias: {D: [0, 1]}
  kernels:
    - kernel_name: my::keyed
      arg_meta: {x: [T, D], out: [T, D]}
"""


@pytest.fixture
def kernel_file(tmp_path):
    def write(text, name="functions.yaml"):
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return tmp_path / name

    return write


def rows(path, **options):
    table = schemac.compile(path, ["executorch"], **options).files["RegisterCodegenUnboxedKernels_0.cpp"]
    return re.findall(r'Kernel\("([^"]+)", (?:"([^"]+)")?', table)


def taking(parameter, result="Tensor"):
    return f"- func: my::f({parameter}) -> {result}\n  {KERNEL}"


@pytest.mark.parametrize(
    ("text", "code", "place", "hint"),
    [
        (f"- op: ad.out\n  {KERNEL}", "unknown-operator", "1:7", "did you mean `add.out`?"),
        (f"- op: my::add.out\n  {KERNEL}", "unknown-operator", "1:7", ""),
        ("- op: add.out\n  kernel: []", "unknown-key", "2:3", "did you mean `kernels`?"),
        ("- op: add.out", "no-kernel", "1:3", "kernel_name"),
        ("- op: add.out\n  dispatch: {CUDA: add}", "no-kernel", "2:13", ""),
        (f"- {KERNEL}", "missing-key", "1:3", ""),
        (f"- op: neg\n  func: neg(Tensor x) -> Tensor\n  {KERNEL}", "bad-value", "1:7", ""),
        ("- op: add.out\n  kernels: [{arg_meta: null}]", "missing-key", "2:13", ""),
        ("- op: add.out\n  kernels: [{kernel_name: my::new}]", "reserved-name", "2:27", ""),
        ("- op: add.out\n  kernels: [{kernel_name: a}, {kernel_name: b}]", "duplicate-kernel", "2:31", ""),
        (f"- op: add.out\n  {KERNEL}\n- op: aten::add.out\n  {KERNEL}", "duplicate-operator", "3:3", ""),
        (f"- op: full\n  {KERNEL}", "no-executorch-type", "1:3", ""),
        (taking("Tensor x").replace("my::f(", "int::f("), "reserved-name", "1:9", ""),
        (taking("Tensor x, Dimname d"), "unknown-type", "1:25", ""),
        *[
            (taking(f"Tensor x, {type_} y"), "no-executorch-type", "1:25", "")
            for type_ in ("Scalar[]", "str[]", "int[][]", "int?[]", "Generator?", "Device")
        ],
        (taking("Tensor x", "(Tensor, int)"), "no-executorch-type", "1:37", ""),
        (taking("Tensor! x", "()"), "no-executorch-type", "1:9", ""),
        (KEYED.replace("{x:", "{xx:"), "bad-kernel-key", "6:18", "did you mean `x`?"),
        (KEYED.replace("{x:", "{rest:"), "bad-kernel-key", "6:18", "lists"),
        (KEYED.replace("{x:", "{y:"), "bad-kernel-key", "6:17", "optional"),
        (KEYED.replace("out: [T, D]", "out: [T, D1]"), "bad-kernel-key", "6:38", "did you mean `D`?"),
        (KEYED.replace("out: [T, D]", "out: [T]"), "bad-value", "6:34", ""),
        (KEYED.replace("Double", "float64"), "unknown-dtype", "2:27", "did you mean `Double`?"),
        (KEYED.replace("[0, 1]", "[0, 2]"), "bad-value", "3:24", ""),
    ],
)
def test_mistakes(text, code, place, hint, kernel_file, errors):
    (found,) = errors(kernel_file(text), ["executorch"])
    assert (found.code, f"{found.location.line}:{found.location.column}") == (code, place)
    assert hint in found.hint


def test_all_mistakes_come_in_one_run(kernel_file, errors):
    found = errors(kernel_file(f"- op: nope\n  {KERNEL}\n- op: add.out\n- {KERNEL}\n- opp: x"), ["executorch"])
    assert [error.code for error in found] == ["unknown-operator", "no-kernel", "missing-key", "unknown-key"]


def test_too_many_keys_are_refused(kernel_file, errors):
    names = [f"t{index}" for index in range(40)]
    entry = f"""
    - func: my::f({", ".join(f"Tensor {name}" for name in names)}) -> int
      type_alias: {{{", ".join(f"{name}: [Float, Int]" for name in names)}}}
      dim_order_alias: {{D: [0]}}
      kernels: [{{kernel_name: f, arg_meta: {{{", ".join(f"{name}: [{name}, D]" for name in names)}}}}}]
    """
    assert [error.code for error in errors(kernel_file(entry), ["executorch"])] == ["limit"]


@pytest.mark.parametrize("flag", ["--functions-yaml-path", "--custom-ops-yaml-path", "--fallback-yaml-path"])
def test_a_missing_file(flag, kernel_file, tmp_path, capsys):
    flags = ["--functions-yaml-path", str(kernel_file("")), flag, str(tmp_path / "gone.yaml"), "-d", f"{tmp_path}/out"]
    assert main(["executorch", *flags]) == 1
    assert capsys.readouterr().err.startswith(f"{tmp_path}/gone.yaml:1:1: error: cannot read this file")
    assert not (tmp_path / "out").exists()


def test_without_a_file_the_usage_is_bad():
    with pytest.raises(SystemExit, match="2"):
        main(["executorch"])


def test_the_dtype_numbers_are_the_runtimes():
    from schemac.profiles.executorch import ExecuTorchProfile

    header = (executorch.ROOT / "include/executorch/runtime/core/portable_type/scalar_type.h").read_text()
    numbers = {name: int(number) for name, number in re.findall(r"(\w+)\) /\* (\d+) \*/", header)}
    assert ExecuTorchProfile.load().dtype_numbers == numbers


def test_a_whitelist_takes_all_overloads_of_a_name():
    found = rows(executorch.PORTABLE, operators=["aten::add", "aten::topk.values"])
    assert [name for name, _ in found] == ["aten::add.out", "aten::add.Scalar_out", "aten::topk.values"]


@pytest.mark.parametrize(
    ("keys", "dtypes"),
    [
        ("['v1/7;0,1|6;0|7;0,1|7;0,1']", ["7"]),  # the tool counts one tensor of the list
        ("['v1/6;0,1|6;0,1|6;0,1']", ["6"]),
        ("['v1/7;']", ["7"]),
        ("[default]", ["6", "7"]),
        ("[]", ["6", "7"]),
    ],
)
def test_selection_by_key(keys, dtypes, kernel_file):
    selection = kernel_file(f"operators: {{'my::f.out': {{}}}}\net_kernel_metadata: {{'my::f.out': {keys}}}", "s.yaml")
    assert [key[3] for _, key in rows(kernel_file(KEYED), selection=selection)] == dtypes


def test_a_selected_key_that_no_kernel_serves(kernel_file, errors):
    selection = kernel_file("operators: {'my::f.out': {}}\net_kernel_metadata: {'my::f.out': ['v1/3;']}", "s.yaml")
    assert [error.code for error in errors(kernel_file(KEYED), ["executorch"], selection=selection)] == ["no-kernel"]


def test_a_kernel_file_is_known_by_its_keys(kernel_file, errors):
    path = kernel_file(f"- op: full_like.out\n  {KERNEL}")
    assert str(schemac.analyze(path).find("aten::full_like.out").schema).endswith("Tensor(a!) out) -> Tensor(a!)")
    assert [error.code for error in errors(path, ["cpp"])] == ["wrong-backend"]


def test_the_output_is_the_same_under_any_hash_seed(kernel_file, tmp_path, monkeypatch):
    path = kernel_file(KEYED.replace("{T:", "{U: [Int, Half], T:").replace("out: [T", "out: [U"))
    for seed in "012":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        command = ["-m", "schemac", "executorch", "--custom-ops-yaml-path", path, "-d", tmp_path / seed]
        subprocess.run([sys.executable, *command], check=True)
    outputs = [on_disk(tmp_path / seed) for seed in "012"]
    assert outputs[0] == outputs[1] == outputs[2]
    assert outputs[0]["RegisterCodegenUnboxedKernels_0.cpp"].count('"v1/') == 4


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--manual-registration"]])
def test_an_empty_file_gives_a_table_that_compiles(flags, kernel_file, tmp_path):
    out = executorch.generate(tmp_path / "out", "--functions-yaml-path", kernel_file("# nothing yet"), *flags)
    assert toolchain.run(*executorch.compiler("-fsyntax-only"), *out.glob("*_0.cpp")) == ""
