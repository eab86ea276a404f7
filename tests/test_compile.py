"""`schemac.compile`: extension points, and what reaches the disk."""

import gc
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from attrs import evolve

import schemac
from tests.support import peer, toolchain
from tests.support.folders import on_disk


class Listing:
    name = "listing"

    def __init__(self, path="ops.txt"):
        self.path = path

    def emit(self, library, context):
        yield schemac.File(self.path, " ".join(str(each.name) for each in library.operators))


class DropNorms:
    name = "drop-norms"

    def run(self, library, context):
        return evolve(library, operators=tuple(each for each in library.operators if "norm" not in each.name.name))


def test_a_backend_and_a_pass_of_ones_own(example):
    files = schemac.compile(example, ["pyi", Listing()], passes=[DropNorms()]).files
    assert files["ops.txt"].startswith("swiglu blend softcap moments.out store_rows blend.out blend_ moments _swiglu")
    assert "def blend(" in files["fused/__init__.pyi"]
    assert "rms_norm" not in files["fused/__init__.pyi"]


def test_a_pass_can_report_errors(example, errors):
    class Refuse:
        name = "refuse"

        def run(self, library, context):
            context.report(library.find("rms_norm"), "no-eps", "no epsilon, please", word="eps")
            return library

    (error,) = errors(example, passes=[Refuse()])
    assert error.location.line_text[error.location.column - 1 :].startswith("eps=")


def test_an_unknown_backend(example):
    with pytest.raises(ValueError, match="did you mean `cuda`"):
        schemac.compile(example, ["cdua"])


def test_only_changed_files_are_touched(example, tmp_path):
    source, out = tmp_path / "ops.yaml", tmp_path / "new/out"
    shutil.copy(example, source)
    assert schemac.compile(source, out=out).files == on_disk(out)
    for path in out.rglob("*"):
        os.utime(path, ns=(0, 0))
    source.write_text(source.read_text().replace("rms_norm_cpu", "renamed"))
    assert schemac.compile(source, out=out).files == on_disk(out)
    assert [path.name for path in out.glob("[!.]*/**/*.*") if path.stat().st_mtime_ns] == ["NativeFunctions.h"]


@pytest.mark.parametrize("path", ["../up.txt", "/abs.txt", "a/../../up.txt", "", "fused/Functions.h"])
def test_a_backend_cannot_leave_the_folder_or_take_anothers_file(example, tmp_path, errors, path):
    assert [each.code for each in errors(example, ["cpp", Listing(path)], out=tmp_path / "out")] == ["output-path"]
    assert on_disk(tmp_path) == {}


def test_an_input_is_never_overwritten(library_file, tmp_path, errors):
    source = library_file("- func: f(Tensor x) -> Tensor")
    before = on_disk(tmp_path)
    assert [each.code for each in errors(source, ["cpp", Listing("ops.yaml")], out=tmp_path)] == ["output-over-input"]
    assert on_disk(tmp_path) == before


def test_a_run_with_errors_writes_nothing(library_file, tmp_path, errors):
    errors(library_file("- func: f(Future(int) x) -> Tensor"), ["pyi", "cpp"], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_in_the_way_stops_all_writing(example, tmp_path, errors):
    (tmp_path / "fused/__init__.pyi").mkdir(parents=True)
    assert [each.code for each in errors(example, ["cpp", "pyi"], out=tmp_path)] == ["unwritable-output"]
    assert on_disk(tmp_path) == {}


WRITES_PAST_A_LIMIT = """
import resource, signal, sys, schemac
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
try:
    schemac.compile(sys.argv[1], out=sys.argv[2])
except schemac.CompileError as error:
    print(error.diagnostics[0].code)
"""


def test_a_full_disk_leaves_the_old_output(example, tmp_path):
    (tmp_path / "fused").mkdir()
    (tmp_path / "fused/Functions.h").write_text("old")
    assert toolchain.run_python(WRITES_PAST_A_LIMIT, example, tmp_path) == "unwritable-output\n"
    assert on_disk(tmp_path) == {"fused/Functions.h": "old"}


DIGEST = """
import hashlib, sys, schemac
files = schemac.compile(sys.argv[1]).files
assert not {"torch", "torchgen"} & sys.modules.keys()
print(len(files), hashlib.sha256(repr(list(files.items())).encode()).hexdigest())
"""


def test_the_same_bytes_under_any_hash_seed_folder_or_locale(tmp_path):
    copy = tmp_path / "größe/torchgen/packaged"
    shutil.copytree(peer.ATEN.parent, copy)
    (tmp_path / "größe/torch").symlink_to(toolchain.TORCH)
    here = toolchain.run_python(DIGEST, peer.ATEN_YAML, PYTHONHASHSEED="1", LC_ALL="C.UTF-8")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    there = toolchain.run_python(DIGEST, copy / "ATen/native/native_functions.yaml", PYTHONHASHSEED="2", **ascii_locale)
    assert here == there


def test_compiles_in_threads_agree(example):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda path: schemac.compile(path).files, [example, peer.ATEN_YAML] * 2))
    finally:
        sys.setswitchinterval(interval)
    assert results[:2] == results[2:]
    assert gc.isenabled()
