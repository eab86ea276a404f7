"""A run replaces only what was generated, and one that fails leaves the folder as it was."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import schemac
from harness import executorch, peer, trees
from schemac.cli import main
from tests.support.folders import on_disk

UFUNC = "- func: {0}(Tensor x) -> Tensor\n  elementwise: x + 1\n"


class Listing:
    name = "listing"

    def emit(self, library, context):
        yield schemac.File("ops.txt", " ".join(str(operator.name) for operator in library.operators))


ALL = ["cpp", "cpu", "pyi", "python", "json", Listing()]


def write_library(path, *names, library="lib"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"library: {library}\noperators:\n{''.join(map(UFUNC.format, names))}")
    return path


@pytest.fixture
def source(tmp_path):
    return write_library(tmp_path / "ops.yaml", "f", "g")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def snapshot(folder):
    """Returns every file, link and folder, with the content and time of each file."""
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) if path.is_file() and not path.is_symlink() else None
        for path in folder.rglob("*")
    }


@pytest.fixture
def refused(tmp_path, errors):
    """Runs a compile that must fail and change nothing. Returns its errors' code and the first file's name."""

    def run(*arguments, **options):
        before = snapshot(tmp_path)
        found = errors(*arguments, **options)
        assert snapshot(tmp_path) == before
        (code,) = {error.code for error in found}
        return code, Path(found[0].location.path).name

    return run


def assert_updates(source, out, backends=ALL):
    result = schemac.compile(source, backends, out)
    assert result.files.items() <= on_disk(out).items()
    return [warning.code for warning in result.diagnostics]


@pytest.mark.parametrize("text", ["mine\n", ""])
@pytest.mark.parametrize("path", ["lib/__init__.py", "lib/Functions.h", "lib.json", "ops.txt", "schemac/simd.h"])
def test_a_handwritten_file_is_not_replaced(source, tmp_path, refused, path, text):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text(text)
    assert refused(source, ALL, out=tmp_path) == ("output-taken", Path(path).name)


def test_nor_is_one_beside_generated_files(source, out, tmp_path, refused):
    schemac.compile(write_library(tmp_path / "other.yaml", "f", library="other"), "python", out)
    schemac.compile(source, "cpp", out)
    (out / "lib/__init__.py").touch()
    (out / "ops.txt").write_text("mine")
    assert refused(source, ["cpp", "python"], out=out) == ("output-taken", "__init__.py")
    assert refused(source, ["cpp", Listing()], out=out) == ("output-taken", "ops.txt")
    (out / "lib/Functions.h").write_text("mine")
    assert refused(source, "cpp", out=out) == ("output-taken", "Functions.h")


@pytest.mark.parametrize("path", ["lib/Functions.h", "ops.txt"])
def test_an_edit_to_a_generated_file_is_kept_aside(source, out, path):
    schemac.compile(source, ALL, out)
    edited = (out / path).read_text() + "// mine"
    (out / path).write_text(edited)
    assert [assert_updates(source, out), assert_updates(source, out)] == [["output-replaced"], []]
    assert [copy.read_text() for copy in out.glob(".schemac/*.old")] == [edited]


@pytest.mark.parametrize("lose", [Path.unlink, lambda record: record.write_text("[")], ids=["lost", "damaged"])
def test_output_without_a_record_is_updated(source, out, tmp_path, lose):
    def compile_with(*names):
        (tmp_path / "extra.py").write_text(f"names = {names}")
        write_library(source, *names).write_text(source.read_text() + "python: [extra.py]")
        return assert_updates(source, out, ALL[:-1]), assert_updates(source, out)

    compile_with("f")
    for record in out.glob(".schemac/*.run"):
        lose(record)
    (out / "schemac/simd.h").write_text("// Part of schemac. As another release wrote it.")
    (out / "lib/Operators.h").write_text("")
    (tmp_path / "extra.py").write_text("changed = True")
    source.write_text(source.read_text().replace("f(", "h("))
    assert set(assert_updates(source, out)) <= {"output-replaced"}
    assert compile_with("k") == ([], [])


@pytest.mark.parametrize(("other", "has_record"), [("b.yaml", True), ("b.yaml", False), ("b/ops.yaml", True)])
@pytest.mark.parametrize("backend", ["cpp", "python"])
def test_two_sources_with_one_library_name(source, out, tmp_path, refused, other, has_record, backend):
    schemac.compile(source, backend, out)
    if not has_record:
        shutil.rmtree(out / ".schemac")
    assert refused(write_library(tmp_path / other, "h"), backend, out=out)[0] == "output-taken"
    assert assert_updates(write_library(source, "k"), out, backend) == []


def test_a_copy_of_a_source_cannot_take_its_files_later(source, out, tmp_path, refused):
    for path in (source, write_library(tmp_path / "b/ops.yaml", "f", "g")):
        schemac.compile(path, "json", out)
    assert refused(write_library(tmp_path / "b/ops.yaml", "h"), "json", out=out) == ("output-taken", "lib.json")


@pytest.mark.parametrize("name", ["renamed.yaml", "moved/ops.yaml"])
def test_a_source_that_was_moved_keeps_its_files(source, out, tmp_path, name):
    schemac.compile(source, ALL, out)
    source.unlink()
    for operators in (["f", "h"], ["k"]):
        result = schemac.compile(write_library(tmp_path / name, *operators), ALL, out)
        assert (on_disk(out), result.diagnostics) == (result.files, ())


@pytest.mark.parametrize("path", ["lib", "schemac/runtime", "lib/Functions.h", ".schemac"])
@pytest.mark.parametrize("dangles", [False, True])
def test_a_link_in_the_folder_is_not_followed_or_replaced(source, out, tmp_path, refused, path, dangles):
    target = tmp_path / "elsewhere"
    if not dangles:
        target.touch() if path.endswith(".h") else target.mkdir()
    (out / path).parent.mkdir(parents=True)
    (out / path).symlink_to(target)
    assert refused(source, ALL, out=out) == ("unwritable-output", Path(path).name)


def test_nothing_is_removed_through_a_link(source, out, tmp_path):
    schemac.compile(source, "cpp", out)
    (out / "lib").symlink_to((out / "lib").rename(tmp_path / "kept"))
    before = snapshot(tmp_path / "kept")
    schemac.compile(write_library(source, "f", library="renamed"), "cpp", out)
    assert snapshot(tmp_path / "kept") == before


def test_the_folder_and_the_depfile_may_be_links(source, out, tmp_path):
    (tmp_path / "real").mkdir()
    out.symlink_to("real")
    (tmp_path / "gen.d").symlink_to("real.d")
    for name in ("f", "g"):
        files = schemac.compile(write_library(source, name), out=out, depfile=tmp_path / "gen.d").files
        assert on_disk(tmp_path / "real") == files
    assert "ops.yaml" in (tmp_path / "real.d").read_text()


def test_a_depfile_replaces_only_a_depfile(source, out, tmp_path, refused):
    (tmp_path / "Makefile").write_text("all: \\\n  ops.yaml\n")
    assert refused(source, out=out, depfile=tmp_path / "Makefile") == ("output-taken", "Makefile")
    os.mkfifo(tmp_path / "pipe")
    assert refused(source, out=out, depfile=tmp_path / "pipe") == ("unwritable-output", "pipe")


@pytest.mark.parametrize("name", ["Functions.h", "CMakeLists.txt"])
def test_a_stand_in_keeps_handwritten_files_too(tmp_path, name, capsys):
    (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    flags = ["--functions-yaml-path", executorch.CUSTOM, "-d", tmp_path, "-o", tmp_path / "CMakeLists.txt"]
    assert main(["executorch", *map(str, flags)]) == 1
    assert ("[output-taken]" in capsys.readouterr().err, snapshot(tmp_path)) == (True, before)


@pytest.mark.slow
def test_executorch_takes_over_from_its_peer(out, capsys):
    flags = ["--functions-yaml-path", executorch.CUSTOM, "-o", out / "outputs.cmake"]
    executorch.generate_with_peer(out, *flags[:2])
    for source in (executorch.CUSTOM, executorch.PORTABLE):
        executorch.generate(out, *flags, "--functions-yaml-path", source)
        assert "by schemac" in (out / "Functions.h").read_text()
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_aten_takes_over_from_torchgen_job_by_job(tmp_path, out, capsys):
    tree = trees.make_tree(tmp_path, trees.entries_of(["add", "abs"]))
    trees.generate(out, "--update-aoti-c-shim", source=tree)
    ours, jobs = on_disk(out), ("declarations_yaml", "sources", "headers")
    peer.generate(out, "--update-aoti-c-shim", "-o", out / "ATen/all.cmake", source=tree)
    trees.generate(out, "--dry-run", "-o", out / "ATen/all.cmake", source=tree)
    for job in jobs:
        trees.generate(out, "--generate", job, source=tree)
    names = ["ATen/Declarations.yaml", "ATen/UfuncCPU_add.cpp", "ATen/Functions.h", "aoti/c_shim_cpu.cpp"]
    assert [(out / name).read_text() for name in names] == [ours[name] for name in names]
    assert "output-" not in capsys.readouterr().err


def test_a_shim_header_that_has_changed_is_updated(tmp_path, out):
    tree = trees.make_tree(tmp_path, trees.entries_of(["abs", "sort"]))
    header = trees.generate(out, "--update-aoti-c-shim", source=tree) / "aoti/c_shim_cpu.h"
    text = header.read_text()
    header.write_text(text.replace("cpu_sort", "cpu_old"))
    trees.generate(out, "--update-aoti-c-shim", source=tree)
    assert header.read_text() == text


@pytest.mark.slow
def test_an_in_source_cmake_build_keeps_a_handwritten_package(source, tmp_path, capsys):
    from schemac.build import cmake

    def configure():
        return cmake.main(["configure", str(source), str(tmp_path / "lib.schemac"), str(tmp_path), "CXX"])

    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/__init__.py").write_text("mine")
    assert (configure(), on_disk(tmp_path / "lib")) == (1, {"__init__.py": "mine"})
    assert "[output-taken]" in capsys.readouterr().err
    (tmp_path / "lib/__init__.py").unlink()
    for name in ("first", "second"):
        write_library(source, name)
        assert (configure(), f"def {name}(" in (tmp_path / "lib/__init__.py").read_text()) == (0, True)


def test_libraries_share_a_folder_of_stubs_in_any_order(source, out, tmp_path):
    other = write_library(tmp_path / "other.yaml", "f", library="other")
    for path in (source, other, trees.make_tree(tmp_path, trees.entries_of(["abs"])) / "native/native_functions.yaml"):
        schemac.compile(path, "pyi", out, stub_package=True)
    lines = (out / "torch-stubs/_ops.pyi").read_text().splitlines()
    for name in ("aten", "lib", "other"):
        assert lines.count(f"from torch._ops_{name} import Namespace as _{name}_namespace") == 1
        assert lines.count(f"    {name}: _{name}_namespace") == 1


@pytest.mark.parametrize("is_new", [False, True])
def test_a_failure_at_any_step_changes_nothing(source, out, tmp_path, monkeypatch, is_new):
    """The run replaces, adds and removes files, and makes a folder. Each of its renames fails in turn."""
    options = {"backends": "cpp,cpu", "out": out / "deep", "depfile": tmp_path / "deps/gen.d"}
    if not is_new:
        schemac.compile(source, **options)
    write_library(source, "f", "h")
    before = snapshot(tmp_path)

    def failing(function):
        def call(*arguments, **keywords):
            if next(calls) == step:
                raise PermissionError(errno.EACCES, "Permission denied")
            return function(*arguments, **keywords)

        return call

    for name in ("replace", "rename", "utime"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    for step in itertools.count():  # noqa: B007
        calls = itertools.count()
        try:
            result = schemac.compile(source, **options, per_operator_headers=True)
            break
        except schemac.CompileError:
            assert snapshot(tmp_path) == before
    assert (step > 4, on_disk(out / "deep")) == (True, result.files)


PAUSED = """
import os, sys, schemac
replace = os.replace
def paused(*paths):
    os.replace = replace
    print(flush=True)
    input()
    replace(*paths)
os.replace = paused
schemac.compile(sys.argv[1], "json", sys.argv[2])
"""


def test_the_next_run_clears_up_after_a_killed_one_and_spares_a_live_one(source, out):
    def paused_run():
        run = subprocess.Popen([sys.executable, "-c", PAUSED, source, out], stdin=-1, stdout=-1)
        run.stdout.readline()
        return run

    schemac.compile(source, "cpp", out)
    live = paused_run()
    stages = list(out.glob(".schemac-stage-*"))
    killed = paused_run()
    killed.kill()
    killed.communicate()
    assert len(list(out.glob(".schemac-stage-*"))) == 2
    schemac.compile(source, "cpp", out)  # which has nothing else to do
    assert list(out.glob(".schemac-stage-*")) == stages
    live.communicate(b"\n")
    assert (live.returncode, on_disk(out)) == (0, schemac.compile(source, "cpp,json").files)
