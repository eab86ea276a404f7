"""On PyTorch's file, the passes reach torchgen's operators, groups and overload order."""

from torchgen import gen, model

from harness import peer
from schemac.lowering.python_parser import ParserSignatures
from schemac.profiles.aten import AtenProfile


def ours(operator):
    return operator and operator.name.text


def theirs(function):
    return function and str(function.func.name)


def test_operators_and_their_order(aten):
    assert len(aten.operators) > 3000
    assert [str(operator.schema) for operator in aten.operators] == [
        str(function.func) for function in peer.parsed().native_functions
    ]


def test_every_key(aten):
    flags = (
        *("structured", "structured_inherits", "device_guard", "python_module", "category_override", "namespace"),
        *("manual_kernel_registration", "manual_cpp_binding", "use_const_ref_for_mutable_tensors", "tags"),
        "cpp_no_default_args",
    )
    for operator, function in zip(aten.operators, peer.parsed().native_functions, strict=True):
        assert [getattr(operator, flag) for flag in flags] == [getattr(function, flag) for flag in flags], operator
        assert operator.variants == {variant.name for variant in function.variants}
        assert operator.device_check == function.device_check.name
        assert str(operator.structured_delegate) == str(function.structured_delegate)
        assert operator.schema.kind == function.func.kind().name
        assert operator.name.root == function.root_name
        assert operator.origin.locate().line == function.loc.line
        options = function.func.arguments.tensor_options
        assert list(map(str, operator.tensor_options)) == list(map(str, options.all() if options else ()))


def test_kernels(aten):
    expected = {
        (str(name), str(key), kernel.kernel, kernel.structured)
        for key, index in peer.parsed().backend_indices.items()
        for name, kernel in index.index.items()
    }
    assert {(ours(op), k.key, k.name, k.is_structured) for op in aten.operators for k in op.kernels} == expected


def test_groups(aten):
    roles = ("functional", "out", "inplace", "mutable")
    groups = gen.get_grouped_native_functions(peer.parsed().native_functions)
    expected = [
        [theirs(getattr(g, role)) for role in roles] for g in groups if isinstance(g, model.NativeFunctionsGroup)
    ]
    assert [[ours(getattr(group, role)) for role in roles] for group in aten.groups] == expected


def test_view_groups(aten):
    groups = gen.get_grouped_by_view_native_functions(peer.parsed().native_functions)
    expected = [
        (theirs(group.view), theirs(group.view_copy), theirs(group.view_inplace))
        for group in groups
        if isinstance(group, model.NativeFunctionsViewGroup)
    ]
    assert [(ours(group.view), ours(group.copy), ours(group.inplace)) for group in aten.view_groups] == expected


def test_overloads_and_their_order(aten):
    signatures = ParserSignatures("input", rows=AtenProfile.of_release(peer.RELEASE).python_parser_types)
    found = {
        (function.name, function.module, function.is_method): [
            (signatures.spell(overload), ours(overload.operator), ours(overload.out)) for overload in function.overloads
        ]
        for function in aten.python_functions
    }
    expected = {
        key: [
            (overload.signature.signature_str(), theirs(overload.base), theirs(overload.outplace))
            for overload in overloads
        ]
        for key, overloads in peer.python_functions().items()
    }
    assert {key: value for key, value in found.items() if value != expected.get(key)} == {}
    assert found.keys() == expected.keys()
