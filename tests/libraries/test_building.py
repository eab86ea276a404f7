"""The cache, and what a failed build says. Each load has a process of its own, as a library cannot be unloaded."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
FILES = {
    "ops.yaml": """library: tiny
sources: [kernel.cpp]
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


class Project:
    def __init__(self, folder):
        self.folder = folder / "a $pace's #é"
        self.environment = os.environ | {"SCHEMAC_CACHE": str(folder / "the cache")}
        (self.folder / "deep").mkdir(parents=True)

    def edit(self, name, old="", new=""):
        """Keeps the modification time, as `cp -p` and some editors do."""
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
        return output.strip()


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("building"))


@pytest.fixture
def project(shared_project):
    for name in FILES:
        shared_project.edit(name)
    return shared_project


def test_a_second_load_needs_no_compiler(project):
    assert project.run() == "1"
    script = (
        "answer(); answer(); print([each for each in ('lark', 'torch.utils.cpp_extension') if each in sys.modules])"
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


def test_loading_after_an_edit_asks_for_a_restart(project):
    edit = "path = pathlib.Path('deep/value.h'); path.write_text(path.read_text().replace('1', '3'))"
    first, second, *_ = project.run(f"answer(); {edit}; answer()").splitlines()
    assert first == "1"
    assert second.endswith("PyTorch cannot unload operators [already-loaded]")
    assert (project.run(), project.progress) == ("3", "")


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
    assert error.startswith(f"{project.folder}/ops.yaml:6:7: error: nothing defines `tiny::native::answer(long)`")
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


def test_flags_and_the_yaml_are_part_of_the_key(project):
    assert project.run() == "1"
    (project.folder / "first.h").write_text("#define VALUE 7")
    assert project.run("answer(cxx_flags='-O0 -include ./first.h')") == "7"
    project.edit("ops.yaml", "offset=0", "offset=10")
    assert project.run() == "11"
