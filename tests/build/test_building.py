"""The cache, and what a failed build says. Most loads have a process of their own."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from harness import toolchain
from schemac.base.digests import digest
from schemac.build import fingerprints, locks, pruning
from tests.support.diagnostics import record_printed

pytestmark = pytest.mark.slow
FILES = {
    "ops.yaml": """library: tiny
sources: [kernel.cpp]
python: [composite.py]
operators:
  - func: answer(int offset=0) -> int
    dispatch:
      CompositeExplicitAutograd: answer
""",
    "kernel.cpp": """#include <cstdint>
#include "deep/value.h"
namespace tiny::native {
int64_t answer(int64_t offset) { return VALUE + offset; }
}
""",
    # A trace keeps what both `answer` and this function did.
    "composite.py": """import torch
torch.library.define("tiny::shift", "(Tensor x) -> Tensor")
torch.library.impl("tiny::shift", "CompositeImplicitAutograd", lambda x: x + torch.ops.tiny.answer())
""",
    "deep/value.h": "#ifndef VALUE\n#define VALUE 1\n#endif\n",
}
PRELUDE = """
import pathlib, schemac, sys
def answer(**options):
    try:
        print(schemac.load("ops.yaml", **options).answer())
    except schemac.CompileError as error:
        print(error)
"""
# Like sccache, it leaves a process behind. That one ends when the tests remove this script.
COMPILER = """#!/bin/sh
(while [ -e "$0" ]; do sleep 1; done) &
exec "$@"
"""
CACHE_TAG = "import torch; answer(); print(torch.compiler.config.cache_key_tag)"


class Project:
    def __init__(self, folder):
        self.folder = folder / "a $pace's #é"
        self.cache, self.wrapper = folder / "the cache", folder / "wrapper"
        self.wrapper.write_text(COMPILER)
        self.wrapper.chmod(0o755)
        self.environment = os.environ | {
            "SCHEMAC_CACHE": str(self.cache),
            "CXX": f"{shlex.quote(str(self.wrapper))} {os.environ.get('CXX', 'c++')}",
            "CPLUS_INCLUDE_PATH": str(folder / "system"),
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "traces"),
        }
        (folder / "system").mkdir()
        (self.folder / "deep").mkdir(parents=True)

    def edit(self, name, old="", new=""):
        """Edits a file but keeps its modification time, as `cp -p` and some editors do."""
        (self.folder / name).write_text(FILES[name].replace(old, new))
        os.utime(self.folder / name, (1e9, 1e9))

    def start(self, script="answer()"):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [sys.executable, "-c", PRELUDE + script], cwd=self.folder, env=self.environment, **pipes
        )

    def run(self, script="answer()"):
        output, self.progress = self.start(script).communicate()
        assert "Traceback" not in self.progress
        record_printed(output)
        return output.strip()


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("building"))
    yield project
    project.wrapper.unlink()


@pytest.fixture
def project(shared_project):
    for name in FILES:
        shared_project.edit(name)
    return shared_project


def test_a_second_load_needs_no_compiler(project):
    assert project.run() == "1"
    script = (
        "answer(); answer(); print([name for name in ('lark', 'torch.utils.cpp_extension') if name in sys.modules])"
    )
    assert project.run(script).split() == ["1", "1", "[]"]
    assert project.progress == ""


def test_an_edit_to_an_included_header_is_noticed(project):
    assert project.run() == "1"
    project.edit("deep/value.h", "1", "2")
    assert project.run() == "2"
    assert "compiled kernel.cpp" in project.progress
    assert "compiled module.cpp" not in project.progress
    project.edit("deep/value.h")
    assert (project.run(), project.progress) == ("1", "")


def test_a_new_header_that_hides_another_is_noticed(project):
    (project.folder / "far.h").write_text("#define VALUE 8")
    project.edit("deep/value.h", "#define VALUE 1", '#include "far.h"')
    assert project.run() == "8"
    (project.folder / "deep/far.h").write_text("#define VALUE 9")
    assert project.run() == "9"


def test_a_package_can_load_a_library_of_its_own_name(project, tmp_path):
    (tmp_path / "tiny.py").write_text("import schemac\nops = schemac.load('ops.yaml')")
    assert project.run(f"sys.path.append({str(tmp_path)!r}); import tiny; print(tiny.ops.answer())") == "1"


def test_loading_after_an_edit_runs_the_new_code(project):
    edit = "path = pathlib.Path('deep/value.h'); path.write_text(path.read_text().replace('1', '3'))"
    shifted = "print(int(torch.ops.tiny.shift(torch.tensor(10))))"
    assert project.run(f"import torch; answer(); {edit}; answer(); {shifted}").split() == ["1", "3", "13"]


def test_processes_that_load_at_once_build_once(project):
    project.edit("deep/value.h", "1", "4")
    results = [process.communicate() for process in [project.start() for _ in range(3)]]
    assert [output for output, _ in results] == ["4\n"] * 3
    assert sum("linked" in progress for _, progress in results) == 1


def test_a_killed_build_leaves_nothing_that_is_taken_for_good(project):
    project.edit("deep/value.h", "1", "5")
    with project.start() as process:
        next(line for line in process.stderr if "compiled kernel.cpp" in line)
        process.send_signal(signal.SIGKILL)
    project.edit("deep/value.h", "1", "6")
    assert project.run() == "6"
    project.edit("deep/value.h", "1", "5")
    assert project.run() == "5"


def test_a_damaged_build_is_made_again(project):
    extension = project.run("print(schemac.load('ops.yaml')._C.__file__)")
    os.truncate(extension, 1000)
    assert project.run() == "1"


def test_a_cache_that_lost_its_lists_of_headers_recovers(project):
    assert project.run() == "1"
    depfiles = [path for path in project.cache.glob("*/*.o.d") if "kernel.cpp" in path.read_text()]
    assert depfiles
    for path in [*depfiles, *project.cache.glob("*/builds/*/record")]:
        path.unlink()
    assert project.run() == "1"


def test_a_build_prunes_the_cache_and_its_daemons_keep_no_lock(project):
    assert project.run() == "1"
    old = shutil.copytree(next(project.cache.iterdir()), project.cache / digest("an old toolchain"))
    os.utime(old / "lock", (1e9, 1e9))
    project.edit("deep/value.h", "1", "14")
    assert project.run() == "14"
    for folder in project.cache.iterdir():
        with locks.locked(folder, wait=False):  # raises if it is held
            assert folder != old


def test_an_edit_to_a_system_header_is_noticed(project):
    project.edit("deep/value.h", "#define VALUE 1", "#include <installed.h>")
    for value in ("12", "13"):
        (project.folder.parent / "system/installed.h").write_text(f"#define VALUE {value}")
        assert project.run() == value


def test_a_status_stands_for_a_file_only_until_it_is_written(tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.write_text("old")
    assert fingerprints.with_stamps(fingerprints.of_files([path]))[0][2] is None
    monkeypatch.setattr(fingerprints, "_CLOCK_TICK_NS", 0)
    rows = fingerprints.with_stamps(fingerprints.of_files([path]))
    assert rows[0][2] is not None
    assert fingerprints.are_current(rows)
    path.write_text("newer")
    assert not fingerprints.are_current(rows)


def test_only_our_own_unused_folders_are_pruned(tmp_path):
    old, used, busy, foreign, misnamed = folders = [tmp_path / name for name in (*(24 * c for c in "abcd"), "work")]
    for folder in folders:
        (folder / "generated").mkdir(parents=True)
        (folder / "lock").touch()
        os.utime(folder / "lock", (1e9, 1e9))
    (foreign / "thesis.tex").touch()
    pruning.mark_used(used)
    with locks.locked(busy):
        pruning.prune(tmp_path)
    assert not old.exists()
    assert all((folder / "generated").exists() for folder in (used, busy, foreign, misnamed))


def test_torch_compile_sees_an_edited_kernel(project):
    """The backend is Inductor, with its caches. The kernel's value is in the trace, which needs no C++ compiler."""
    script = """
import torch
schemac.load("ops.yaml")
print(torch.compile(lambda x: torch.ops.tiny.shift(x), fullgraph=True)(torch.zeros(5)).numel())
"""
    project.edit("composite.py", "x + torch.ops.tiny.answer()", "x[: torch.ops.tiny.answer()]")
    assert project.run(script) == "1"
    project.edit("deep/value.h", "1", "2")
    assert project.run(script) == "2"


def test_the_key_of_compile_caches_follows_the_python_files(project):
    first = project.run(CACHE_TAG)
    assert project.run(CACHE_TAG) == first
    project.edit("composite.py", "x +", "x -")
    assert project.run(CACHE_TAG) != first


def test_a_compiler_error_points_at_the_users_file(project):
    project.edit("deep/value.h", "#endif", "#endif\nint broken = nothing;")
    error = project.run()
    assert error.startswith(f"{project.folder}/deep/value.h:4:14: error: ")
    assert "[build-failed]" in error


def test_a_kernel_of_the_wrong_type_is_shown_its_declaration(project):
    wrong = "#include <tiny/NativeFunctions.h>\nint64_t tiny::native::answer(int offset) { return 1; }\n"
    project.edit("kernel.cpp", FILES["kernel.cpp"], wrong)
    error = project.run()
    assert error.startswith(f"{project.folder}/kernel.cpp:2:")
    assert "the kernel is `int64_t answer(int64_t offset)`" in error


def test_a_missing_kernel_points_at_its_entry(project):
    project.edit("kernel.cpp", "answer", "other")
    error = project.run()
    assert error.startswith(f"{project.folder}/ops.yaml:7:7: error: nothing defines `tiny::native::answer(long)`")
    assert "[missing-kernel]" in error


def test_an_operator_that_is_already_defined(project):
    assert "[load-failed]" in project.run("import torch\ntorch.library.define('tiny::answer', '() -> int')\nanswer()")


def test_a_missing_source_points_at_its_name(project):
    project.edit("ops.yaml", "kernel.cpp", "absent.cpp")
    assert project.run().startswith(f"{project.folder}/ops.yaml:2:11: error: there is no file")


def test_a_users_own_stub_is_left_alone(project):
    stub = project.folder / "tiny.pyi"
    project.run()
    assert "def answer(" in stub.read_text()
    stub.write_text("mine")
    project.run()
    assert stub.read_text() == "mine"
    stub.unlink()


def test_flags_linked_libraries_and_the_yaml_are_part_of_the_key(project):
    assert project.run() == "1"
    (project.folder / "first.h").write_text("int linked();\n#define VALUE linked()")
    link_flags = ["-L.", "-llinked", f"-Wl,-rpath,{project.folder}"]
    script = CACHE_TAG.replace("()", f"(cxx_flags='-O0 -include ./first.h', link_flags={link_flags})", 1)
    tags = set()
    for value, command in enumerate(2 * ["ar r liblinked.a"] + 2 * ["c++ -shared -o liblinked.so"], 7):
        (project.folder / "liblinked.a").unlink(missing_ok=True)
        (project.folder / "linked.cpp").write_text(f"int linked() {{ return {value}; }}")
        toolchain.run("sh", "-ec", f"c++ -fPIC -c linked.cpp; {command} linked.o", cwd=project.folder)
        answer, tag = project.run(script).split()
        assert answer == str(value)
        tags.add(tag)
    assert len(tags) == 4
    project.edit("ops.yaml", "offset=0", "offset=10")
    assert project.run() == "11"
