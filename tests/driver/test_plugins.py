"""Plug-in backends and passes: as objects, entry points and `module:object`."""

import shutil
import subprocess
import sys
from pathlib import Path

import attrs
import pytest

import schemac
from harness import toolchain
from schemac.cli import main

PLUGINS = Path(__file__).parents[2] / "examples/plugins"


class Names:
    name = "names"

    def __init__(self, path="names.txt", passes=()):
        self.path, self.passes = path, passes

    def emit(self, library, context):
        yield schemac.File(self.path, " ".join(operator.name.text for operator in library.operators))


class OnlyFunctional:
    name = "only-functional"

    def run(self, library, context):
        return attrs.evolve(
            library, operators=tuple(operator for operator in library.operators if not operator.is_generated)
        )


@pytest.fixture
def two(library_file):
    return library_file("- func: f(Tensor x) -> Tensor\n  dispatch: {CPU: f}\n  autogen: f.out")


def test_a_backends_passes_run_for_it_alone(two):
    result = schemac.compile(two, [Names("own.txt", [OnlyFunctional()]), Names()])
    assert result.files == {"own.txt": "f", "names.txt": "f f.out"}
    assert len(result.library.operators) == 2


def test_two_backends_cannot_write_one_path(two, errors):
    (error,) = errors(two, ["cpp", Names("lib/Functions.h")])
    assert (error.code, error.message) == ("output-path", "`cpp` and `names` would both write `lib/Functions.h`")
    assert errors(two, [Names(), Names()])[0].code == "output-path"


def test_a_name_given_twice_counts_once(two):
    assert schemac.compile(two, "cpp,cpp").files == schemac.compile(two, ["cpp"]).files


def test_entry_points(two, tmp_path, monkeypatch):
    record = tmp_path / "plugins-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: plugins\nVersion: 1.0\n")
    points = "[schemac.backends]\nrust = rust:Rust\n[schemac.passes]\nhouse = house_rules:HouseRules\n"
    (record / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(PLUGINS)
    result = schemac.compile(two, ["rust"], passes=["house"])
    assert (list(result.files), result.diagnostics[0].code) == (["lib.rs"], "no-doc")
    with pytest.raises(ValueError, match="did you mean `rust`"):
        schemac.compile(two, ["rusty"])


@pytest.mark.parametrize(
    ("name", "cause"), [("nowhere:B", "No module named"), ("os:nothing", "cannot load"), ("os:path", "has no `emit`")]
)
def test_a_bad_plugin_is_bad_usage(two, capsys, name, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["compile", str(two), "-b", name, "-o", "unused"])
    assert cause in capsys.readouterr().err


def run_in_plugins(*arguments):
    script = Path(sys.executable).with_name("schemac")
    return subprocess.run([script, *map(str, arguments)], cwd=PLUGINS, capture_output=True, text=True)


def test_the_example_pass(library_file):
    path = library_file("- func: _hidden(Tensor x) -> Tensor\n- func: shown(Tensor x) -> Tensor")
    done = run_in_plugins("check", path, "-p", "house_rules:HouseRules", "--strict")
    assert (done.returncode, done.stderr.count("[no-doc]")) == (1, 1)
    assert done.stderr.startswith(f"{path}:4:9: warning: `shown` has no `doc`")


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_the_example_backend_writes_rust_that_runs(library_file, tmp_path):
    path = library_file("- func: scale(Tensor! x, float[] type, int? loop) -> (int, bool)")
    assert run_in_plugins("compile", path, "-b", "rust:Rust", "-o", tmp_path).returncode == 0
    (tmp_path / "main.rs").write_text("""
        include!("lib.rs");
        struct Host;
        impl Operators for Host {
            type Tensor = f64;
            fn scale(x: &mut f64, by: &[f64], n: Option<i64>) -> (i64, bool) { *x *= by[0]; (n.unwrap(), true) }
        }
        fn main() { let mut x = 2.0; print!("{:?} {}", Host::scale(&mut x, &[4.0], Some(3)), x); }
    """)
    toolchain.run("rustc", "--edition=2021", tmp_path / "main.rs", "-o", tmp_path / "main")
    assert toolchain.run(tmp_path / "main") == "(3, true) 8"


def test_the_example_backend_on_pytorch(tmp_path):
    done = run_in_plugins("compile", "--torch", "-b", "rust:Rust", "-o", tmp_path)
    assert (done.returncode, "Rust has no type for `ScalarType`" in done.stderr) == (0, True)
    assert (tmp_path / "lib.rs").read_text().count("fn ") > 2500


def test_the_visitor_reaches_every_type(library_file):
    class Leaves(schemac.Visitor):
        def __init__(self):
            self.found = []

        def visit_named_type(self, type_):
            self.found.append(type_.name)

        def visit_kernel(self, kernel):
            self.found.append(kernel.key)

    leaves = Leaves()
    leaves.visit(
        schemac.analyze(library_file("- func: f(Tensor(a!)?[] x, Dict(str, int) y) -> bool\n  dispatch: {CPU: f}"))
    )
    assert leaves.found == ["Tensor", "str", "int", "bool", "CPU"]
