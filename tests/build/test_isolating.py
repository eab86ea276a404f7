"""An object that is built for one instruction set lends no code to others, and the loader runs none of it."""

import platform
import sys

import pytest

from harness import toolchain
from schemac.build.isolate import main

pytestmark = [pytest.mark.slow, pytest.mark.skipif(platform.machine() != "x86_64", reason="the sets are x86's")]
# Each piece of code says which set it was built for.
SHARED = """
#include <cstdio>
#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)
#define SAY(what) std::printf("%s:%s ", what, NAME_OF(CPU_CAPABILITY))
struct Shape {
  Shape() { SAY("constructor"); }
  virtual ~Shape() { SAY("destructor"); }
  virtual void draw() { SAY("virtual"); }
};
template <int>
void generic() { SAY("template"); }
inline int& calls() { static int count; return count; }
static void use() { Shape* shape = new Shape; shape->draw(); delete shape; generic<1>(); ++calls(); }
"""
WIDE = """
static Shape global;
static Shape early __attribute__((init_priority(200)));
__attribute__((destructor)) static void last() { SAY("finalizer"); }
void use_wide() { use(); }
"""
MAIN = 'void use_wide();\nint main() { use(); use_wide(); std::printf("%d", calls()); }'


def test_each_set_runs_its_own_code_and_shares_variables(tmp_path):
    (tmp_path / "wide.cpp").write_text(SHARED + WIDE)
    (tmp_path / "main.cpp").write_text(SHARED + MAIN)
    compile_wide = toolchain.compiler("-DCPU_CAPABILITY=AVX512", "-flto", "-c", "wide.cpp", "-o", "wide.o")
    toolchain.run(sys.executable, "-m", "schemac.build.isolate", *compile_wide, cwd=tmp_path)
    # The wide object comes first, where the linker would take its copies.
    toolchain.run(*toolchain.compiler("-DCPU_CAPABILITY=DEFAULT", "wide.o", "main.cpp", "-o", "main"), cwd=tmp_path)
    steps = ("constructor", "virtual", "destructor", "template")
    expected = [f"{step}:{capability}" for capability in ("DEFAULT", "AVX512") for step in steps]
    assert toolchain.run(tmp_path / "main").split() == [*expected, "2"]


def test_a_command_that_makes_no_object_is_refused(capsys):
    assert main(["g++", "-DCPU_CAPABILITY=AVX2", "loops.cpp"]) == 2
    assert "-c SOURCE -o OBJECT" in capsys.readouterr().err
