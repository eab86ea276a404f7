"""Each name either works in generated code, or is refused with an error that points at it."""

import pytest

import schemac
from schemac.lowering.header_names import PARTS, HeaderNames, header_names
from schemac.lowering.names import cpp_parameter
from schemac.passes.validation import library_names
from tests.passes.header_names import HEADERS, taken_by

PLAIN = "- func: f(Tensor x) -> Tensor\n"
FORMULA = f"{PLAIN}  elementwise: x + 1\n"


def check(tmp_path, marked, backends=None):
    path = tmp_path / "ops.yaml"
    path.write_text(marked.replace("^", ""))
    return [(error.code, error.location.line, error.location.column) for error in schemac.check(path, backends)]


def place(marked):
    before = marked[: marked.index("^")].split("\n")
    return len(before), len(before[-1]) + 1


@pytest.mark.parametrize(
    "name", ["random", "index", "tm", "EOF", "digit", "PyObject", "ATen", "load_library", "_", "meta"]
)
def test_a_library_that_cannot_be_built(tmp_path, name):
    text = f"library: ^{name}\noperators:\n{FORMULA}"
    assert check(tmp_path, text) == [("library-name", *place(text))]
    assert check(tmp_path, text, ["json"]) == []


@pytest.mark.parametrize("name", ["_C", "PyG", "OPS", "MY_OPS", "CHECK", "meta", "linux"])
def test_a_library_that_can(tmp_path, name):
    assert check(tmp_path, f"library: {name}\noperators:\n{PLAIN}") == []


def test_only_the_headers_that_are_included_count(tmp_path):
    assert check(tmp_path, f"library: digit\noperators:\n{PLAIN}", ["cpp", "registration"]) == []


@pytest.mark.parametrize(
    "entries",
    [
        "- func: ^EOF(Tensor x) -> Tensor",
        "- func: ^INT.MAX(Tensor x) -> Tensor",
        "- func: ^offsetof(Tensor x) -> Tensor",
        "- func: ^int64_t(Tensor x) -> Tensor",
        "- func: ^_dir(Tensor x) -> Tensor",
        "- func: ^__init__(Tensor x) -> Tensor",
        "- func: f.^overloads(Tensor x) -> Tensor",
        "- func: f(Tensor ^__debug__) -> Tensor",
        "- func: ^schemac_f(Tensor x) -> Tensor",
        "- func: f(Tensor ^schemac_results) -> Tensor",
        "- func: f(Tensor x) -> (Tensor a, Tensor ^__schemac_b)",
        PLAIN + "  python_module: ^_schemac_ops",
        "- func: arg_max(Tensor x, Scalar ^max_stub) -> Tensor\n  ufunc_inner_loop: f (Float)",
        PLAIN + "  dispatch: {^CPU: assert}",
        PLAIN + "  dispatch: {^CPU: 'time::f'}",
        PLAIN + "  dispatch: {^CPU: 'mine::errno::f'}",
        PLAIN + "  ufunc_inner_loop: ^LOG (Float)",
        PLAIN + "  python_module: ^lambda",
        PLAIN + "  python_module: ^_support",
        PLAIN + "  python_module: ^__init__",
        PLAIN + "- func: g(Tensor x) -> Tensor\n  python_module: ^f",
        PLAIN + "  autogen: f_\n- func: g(Tensor x) -> Tensor\n  python_module: ^f_",
    ],
)
def test_a_name_that_is_taken(tmp_path, entries):
    text = f"library: lib\noperators:\n{entries}"
    assert check(tmp_path, text) == [("reserved-name", *place(text))]


@pytest.mark.parametrize(
    "entries",
    [
        "- func: GELU(Tensor x) -> Tensor\n- func: RMS_NORM(Tensor x) -> Tensor\n- func: random(Tensor x) -> Tensor",
        "- func: f.EOF(Tensor INT_MAX, Tensor INT_MAX_) -> (Tensor EOF, Tensor errno)\n  python_module: f",
        "- func: LOG(Tensor x) -> Tensor\n  dispatch: {CPU: log}",
    ],
)
def test_a_name_that_is_free(tmp_path, entries):
    assert check(tmp_path, f"library: lib\noperators:\n{entries}") == []


@pytest.mark.parametrize("values", ["int ^schemac_n", "int n, int ^set_n", "int ^default", "int ^precompute_out"])
def test_a_precomputed_value_that_is_taken(tmp_path, values):
    text = f"""library: lib
operators:
- func: f(Tensor x, int default_) -> Tensor
  structured_delegate: f.out
- func: f.out(Tensor x, int default_, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dispatch: {{CPU: f}}
  precomputed:
  - {values}
"""
    assert check(tmp_path, text) == [("reserved-name", *place(text))]


def test_a_files_name_is_no_coding_line(library_file, tmp_path):
    path = library_file(PLAIN).rename(tmp_path / "pos_encoding=rope coding:x.yaml")
    files = schemac.compile(path, ["python", "pyi"]).files
    modules = [name for name in files if name.endswith((".py", ".pyi"))]
    assert len([compile(files[name].encode(), name, "exec") for name in modules]) >= 3


def test_the_attributes_of_torch_ops_are_known():
    torch = pytest.importorskip("torch", exc_type=ImportError)  # the second Python cannot import it
    namespace = torch.ops.names_under_test
    assert {*dir(type(torch.ops)), *vars(type(torch.ops)())} <= library_names.OF_TORCH_OPS
    assert {*dir(type(namespace)), *vars(namespace)} <= library_names.OF_A_NAMESPACE
    packet = torch.ops.aten.relu
    own = {name for name in (*dir(type(packet)), *vars(packet)) if not name.startswith("__")}
    assert own - set(packet.overloads()) <= library_names.OF_AN_OPERATOR


@pytest.mark.slow
def test_the_names_of_the_installed_headers_are_known():
    """If this fails, `python -m tests.passes.header_names` adds the missing names to the list."""
    found = taken_by([header for headers in HEADERS.values() for header in headers])
    assert "random" in found.global_names
    assert HeaderNames(*map(frozenset.difference, found, header_names(*PARTS))) == (set(), set(), set())
    assert [name for name in found.object_macros if cpp_parameter(name) == name] == []
