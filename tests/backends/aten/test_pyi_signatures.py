"""The stubs have torchgen's overloads, in its order."""

import ast
import importlib

import pytest
from torchgen.api import python as peer_python

import schemac
from harness import peer


@pytest.fixture
def torch():
    if not peer.IS_INSTALLED:
        pytest.skip("only the generator of this release is here")
    return importlib.import_module("torch")


@pytest.fixture(scope="module")
def stubs():
    return {path: ast.parse(text) for path, text in schemac.compile(peer.ATEN_YAML, ["pyi"]).files.items()}


def definitions(tree):
    found = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            found.setdefault(node.name, []).append(node)
    return found


def outline(node, is_method):
    """Returns what is compared of a signature: parameter names, kinds and defaults, and any named tuple result."""
    arguments = node.args
    positional = [] if arguments.vararg else [argument.arg for argument in arguments.args][is_method:]
    keywords = [
        (argument.arg, value is not None)
        for argument, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    numpy_names = {"axis", "keepdims", "x2"}
    named_tuple = ast.unparse(node.returns) if "return_types" in ast.unparse(node.returns) else None
    return (
        positional,
        len(arguments.defaults),
        arguments.vararg and arguments.vararg.arg,
        [(name, has_default) for name, has_default in keywords if not (has_default and name in numpy_names)],
        named_tuple,
    )


def torchgens_outlines(overloads, is_method):
    for overload in overloads:
        # The base class, since torchgen's deprecated form has a required `out`, no `self`, and a wrong first keyword.
        signature = overload.signature
        texts = [peer_python.PythonSignature.signature_str_pyi(signature), signature.signature_str_pyi_vararg()]
        for text in filter(None, texts):
            yield outline(
                ast.parse(text.replace("at::Reduction::", "").replace("{", "(").replace("}", ")")).body[0], is_method
            )


def test_overloads_varargs_and_deprecated_signatures(stubs):
    (tensor,) = [node for node in stubs["torch/_C/__init__.pyi"].body if getattr(node, "name", "") == "TensorBase"]
    count = 0
    by_owner = {None: definitions(tensor)} | {path: definitions(tree) for path, tree in stubs.items()}
    for (name, module, is_method), overloads in peer.python_functions().items():
        owner = by_owner[None if is_method else f"torch/_C/_{module or 'VariableFunctions'}.pyi"]
        expected = list(torchgens_outlines(overloads, is_method))
        found = [outline(node, is_method) for node in owner[name]]
        if (name, is_method) == ("hash_tensor", True):  # torchgen gives it varargs, which its binding refuses
            expected = [signature for signature in expected if signature[2] is None]
        assert found[: len(expected)] == expected, name
        count += len(expected)
    assert count > 2200


def test_named_tuples(stubs):
    classes = {
        node.name: list(definitions(node))
        for node in stubs["torch/return_types.pyi"].body
        if isinstance(node, ast.ClassDef)
    }
    expected = {
        name: [*fields, "__new__"]
        for (name, _, _), overloads in peer.python_functions().items()
        for overload in overloads
        if (fields := peer_python.structseq_fieldnames(overload.base.func.returns))
    }
    assert {name: fields for name, fields in classes.items() if not name.endswith("_out")} == expected


def test_named_tuples_are_those_of_the_running_module(stubs, torch):
    classes = {node.name for node in stubs["torch/return_types.pyi"].body if isinstance(node, ast.ClassDef)}
    assert classes == {name for name in dir(torch._C._return_types) if not name.startswith("__")}


def names_in(tree):
    """Returns every name that a stub defines or declares, with the members of its classes."""
    names = set()
    for node in tree.body:
        name = node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", None)
        members = names_in(node) if isinstance(node, ast.ClassDef) else ()
        names |= {name, *(f"{name}.{member}" for member in members)}
    return names - {None}


def documented(tree):
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    return {(node.name, ast.get_docstring(node)) for node in nodes if ast.get_docstring(node)}


@pytest.mark.parametrize("path", ["_C/__init__.pyi", "_C/_VariableFunctions.pyi", "_C/_nn.pyi", "return_types.pyi"])
def test_nothing_of_pytorchs_own_stub_is_lost(stubs, path):
    own, ours = ast.parse((peer.ROOT / "torch" / path).read_text()), stubs[f"torch/{path}"]
    assert {name for name in names_in(own) - names_in(ours) if not name.endswith(".__init_subclass__")} == set()
    assert documented(ours) <= documented(own)
    assert {name for name, _ in documented(own)} == {name for name, _ in documented(ours)}


@pytest.mark.parametrize(
    ("module", "count"), [("_linalg", 43), ("_fft", 22), ("_special", 56), ("_nn", 96), ("_nested", 2), ("_sparse", 8)]
)
def test_names_are_those_of_the_running_module(stubs, torch, module, count):
    running = {name for name in dir(getattr(torch._C, module)) if not name.startswith("__")}
    assert len(running) >= count
    stub = definitions(stubs[f"torch/_C/{module}.pyi"]).keys()
    assert running - stub <= {"nested_tensor"}  # bound by hand
    assert stub - running <= {"mkldnn_prelu"}  # a hint of PyTorch's own


def test_every_other_name_exists_when_running(stubs, torch, aten):
    for function in aten.python_functions:
        if not function.module:
            assert hasattr(torch._C.TensorBase if function.is_method else torch._C._VariableFunctions, function.name)
    assert {node.name for node in stubs["torch/return_types.pyi"].body if isinstance(node, ast.ClassDef)} <= set(
        dir(torch.return_types)
    )
    packets = [node for node in stubs["torch/_ops_aten.pyi"].body if getattr(node, "name", "").startswith("packet_")]
    overloads = [
        (packet.name.removeprefix("packet_"), node.target.id)
        for packet in packets
        for node in packet.body
        if isinstance(node, ast.AnnAssign)
    ]
    assert len(overloads) == len(aten.operators) - 2  # two are called `from`, which cannot be an attribute
    assert [pair for pair in overloads if not hasattr(getattr(torch.ops.aten, pair[0], None), pair[1])] == []


def test_without_pytorchs_own_stubs(tree_file):
    files = schemac.compile(tree_file("- func: f(Tensor self) -> Tensor\n  variants: function, method"), ["pyi"]).files
    assert {path: names_in(ast.parse(text)) & {"f", "TensorBase.f", "Namespace.f"} for path, text in files.items()} == {
        "torch/_C/_VariableFunctions.pyi": {"f"},
        "torch/_C/_TensorBase.pyi": {"TensorBase.f"},
        "torch/_ops_aten.pyi": {"Namespace.f"},
    }
