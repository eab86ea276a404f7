"""Programs that are built against generated headers run on libtorch."""

from pathlib import Path

import pytest

import schemac
from harness import peer, toolchain

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
NAMED_AS_MACROS = """
- func: CHECK(Tensor INT_MAX, SymInt EDOM, int __linux__, float math_errhandling) -> Tensor
  dispatch: {CUDA: not_linked}
"""


def run_checks(source, out, *flags):
    """Returns the headers that the program was built from."""
    program = toolchain.link(out / "program", f"-I{out}", "-MD", "-MF", out / "used", *flags, source, shared=False)
    lines = toolchain.run(program).splitlines()
    assert [line for line in lines if not line.startswith("ok ")] == []
    assert len(lines) == source.read_text().count("  SHOW(")
    return (out / "used").read_text().split()


@pytest.mark.parametrize("per_operator", [True, False])
def test_pytorchs_headers(tmp_path, per_operator):
    files = schemac.compile(peer.ATEN_YAML, ["cpp"], tmp_path, per_operator_headers=per_operator).files
    flags = ["-DAT_PER_OPERATOR_HEADERS"] if per_operator else []
    used = run_checks(HERE / "aten/api.cpp", tmp_path, *flags)
    assert str(tmp_path / "ATen/core/TensorBody.h") in used
    from_wheel = {path.partition("/torch/include/")[2] for path in used}
    assert from_wheel.isdisjoint(files)


@pytest.mark.parametrize("per_operator", [True, False])
def test_a_librarys_headers(tmp_path, per_operator):
    (tmp_path / "macros.yaml").write_text(NAMED_AS_MACROS)
    options = {"overlays": [tmp_path / "macros.yaml"], "per_operator_headers": per_operator}
    schemac.compile(HERE / "kinds/ops.yaml", ["cpp", "registration"], tmp_path, **options)
    used = run_checks(HERE / "kinds/program.cpp", tmp_path, "-Wall", "-Wextra", "-Werror")
    assert (str(tmp_path / "kinds/ops/shift.h") in used) == per_operator
