"""The bindings, built into an extension against the wheel and run beside PyTorch's own."""

import json
import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import schemac
from harness import peer, toolchain

pytestmark = pytest.mark.slow
BINDINGS = Path(__file__).with_name("bindings")
GENERATED = "torch/csrc/autograd/generated"
CHECKS = [
    *("every_parser_refuses_alike", "tensor_options", "lazy_device_set_up", "deprecated_signatures"),
    *("special_returns", "torch_function", "symbolic_sizes_and_tracing", "releases_the_gil"),
]


def flags(out):
    return [f"-I{out}", f"-I{sysconfig.get_path('include')}", "-DFMT_HEADER_ONLY", "-DAT_PER_OPERATOR_HEADERS"]


@pytest.fixture(scope="module")
def run_script(tmp_path_factory):
    out = tmp_path_factory.mktemp("bindings")
    schemac.compile(peer.ATEN_YAML, ["python"], out)
    (out / "module.cpp").write_text(f'#include <Python.h>\n#include "{BINDINGS / "module.cpp"}"\n')
    sources = [*sorted((out / GENERATED).glob("*.cpp")), out / "module.cpp"]
    with ThreadPoolExecutor(min(4, os.cpu_count())) as pool:
        objects = list(pool.map(lambda source: toolchain.compile_object(source, *flags(out)), sources))
    # -Bsymbolic, or libtorch_python's own named tuples could be the ones to run.
    toolchain.link(
        out / "generated.so", *objects, flags=["-Wl,-Bsymbolic,-z,lazy", f"-L{toolchain.TORCH}/lib", "-ltorch_python"]
    )
    path = [str(out), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
    return lambda script, *words: toolchain.run(sys.executable, BINDINGS / script, *words, env=environment)


def test_opinfo_samples_agree(run_script, capsys):
    report = json.loads(run_script("opinfo.py").splitlines()[-1])
    assert report["differences"][:10] == []
    assert report["reached"] > 1000
    assert min(report["calls"][form] for form in ("function", "method", "in-place", "out", "errors")) > 500
    with capsys.disabled():
        print(
            f"\nOpInfo reached {report['reached']} of {report['bindings']} bindings: {report['calls']}", file=sys.stderr
        )


@pytest.mark.parametrize("name", CHECKS)
def test_behaviour(run_script, name):
    assert run_script("checks.py", name).endswith("passed\n")


def test_without_symint_the_sources_compile(tmp_path):
    schemac.compile(peer.ATEN_YAML, ["python"], tmp_path, symint=False)
    source = tmp_path / GENERATED / "python_nn_functions.cpp"
    symbols = toolchain.run("nm", "-Cu", toolchain.compile_object(source, *flags(tmp_path)))
    assert "at::_ops::upsample_nearest2d::call" in symbols
    assert "_symint(" not in source.read_text()
