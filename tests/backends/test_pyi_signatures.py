"""The stubs have torchgen's overloads, in its order."""

import ast

import pytest
from torchgen.api import python as peer_python

import schemac
from tests.support import peer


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
    """Names, kinds and whether there is a default; and the named tuple that is returned, if any."""
    arguments = node.args
    positional = [] if arguments.vararg else [each.arg for each in arguments.args][is_method:]
    keywords = [
        (each.arg, value is not None) for each, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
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
    (tensor,) = [node for node in stubs["torch/_C/_TensorMethods.pyi"].body if isinstance(node, ast.ClassDef)]
    count = 0
    for (name, module, is_method), overloads in peer.python_functions().items():
        owner = tensor if is_method else stubs[f"torch/_C/_{module or 'VariableFunctions'}.pyi"]
        expected = list(torchgens_outlines(overloads, is_method))
        found = [outline(node, is_method) for node in definitions(owner)[name]]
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
    assert classes == expected
