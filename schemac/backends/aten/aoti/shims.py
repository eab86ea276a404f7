"""One operator as C functions: plain types in, results through pointers, and exceptions as an error code."""

from collections.abc import Iterator
from typing import NamedTuple

from schemac import ir
from schemac.base.diagnostics import Diagnostic, did_you_mean
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, parts_of
from schemac.ir.shims import ShimListing
from schemac.lowering.cpp_literals import cpp_default
from schemac.lowering.cpp_types import ELEMENTS
from schemac.lowering.names import cpp_parameter
from schemac.lowering.tables import TypeTable, UnsupportedType

_VALUES = (
    {"Tensor": "AtenTensorHandle", "Generator": "AtenGeneratorHandle", "str": "const char*"}
    | dict.fromkeys(("int", "SymInt"), "int64_t")
    | dict.fromkeys(("float", "Scalar"), "double")
    | dict.fromkeys(("bool", "DeviceIndex", "Layout", "MemoryFormat", "ScalarType"), "int32_t")
)
_RETURNS = TypeTable(_VALUES)
# A Device is its type here, and a list its first element. Each takes a second parameter.
_ARGUMENTS = TypeTable(_VALUES | {"Device": "int32_t", "T?": "{T}*", "T[]": "const {T}*"})

# From the C parameters to the C++ argument, with the helpers of aoti_torch/utils.h. `@` is the name.
_CONVERSIONS = TypeTable(
    dict.fromkeys(("bool", "int", "SymInt", "float", "Scalar", "str"), "@")
    | {name: f"static_cast<c10::{name}>(@)" for name in ("DeviceIndex", "Layout", "MemoryFormat", "ScalarType")}
    | {
        "Tensor": "aoti::resolve_tensor_dispatch_flags(@)",
        "Tensor?": "aoti::resolve_tensor_dispatch_flags(@)",
        "Tensor!": "*aoti::tensor_handle_to_tensor_pointer(@)",
        "Tensor[]": "aoti::resolve_tensor_list_dispatch_flags(@, @_len_)",
        "Tensor[]!": "aoti::pointer_to_list<at::Tensor>(@, @_len_)",
        "Tensor?[]": (
            "c10::List<std::optional<at::Tensor>>("
            "c10::ArrayRef<std::optional<at::Tensor>>(aoti::resolve_tensor_list_dispatch_flags(@, @_len_)))"
        ),
        "Generator": "*aoti::generator_handle_to_generator_pointer(@)",
        "Device": "c10::Device(static_cast<c10::DeviceType>(@), static_cast<c10::DeviceIndex>(@_index_))",
        "Device?": "aoti::pointer_to_optional_device(@, @_index_)",
        "str?": "aoti::pointer_to_optional<std::string_view>(@)",
        "bool[N]": "aoti::pointer_to_list<{size}>(@)",
        "T[]": "aoti::pointer_to_list<{E}>(@, @_len_)",
        "T?": "aoti::pointer_to_optional<{E}>(@)",
    }
    | {
        f"{name}[]?": f"aoti::pointer_to_optional_list<{ELEMENTS.spell(ir.NamedType(name))}>(@, @_len_)"
        for name in ("int", "SymInt", "float", "Scalar")
    },
    ELEMENTS.layer({"str": "std::string_view"}),
)
# For a callee that heeds a tensor's lazy conjugation and negation.
_AS_THEY_ARE = _CONVERSIONS.layer(
    {
        "Tensor": "*aoti::tensor_handle_to_tensor_pointer(@)",
        "Tensor?": "aoti::pointer_to_optional<at::Tensor>(@)",
        "Tensor[]": "aoti::pointer_to_list<at::Tensor>(@, @_len_)",
        "Tensor?[]": (
            "c10::List<std::optional<at::Tensor>>("
            "c10::ArrayRef<std::optional<at::Tensor>>(aoti::pointer_to_list<std::optional<at::Tensor>>(@, @_len_)))"
        ),
    }
)
_RESULTS = {"Tensor": "aoti::new_tensor_handle(std::move({}))", "SymInt": "{}.expect_int()", "Scalar": "{}.toDouble()"}


class Callee(NamedTuple):
    name: str
    heeds_lazy_bits: bool


class Shim(NamedTuple):
    operator: ir.Operator
    name: str
    declaration: str
    definition: str


def shims_of(
    operator: ir.Operator, listing: ShimListing, device: str, callee: Callee, context: AtenContext
) -> Iterator[Shim]:
    """One for each version, and none for an operator with a type that C cannot pass."""
    left_out: set[str] = set()
    conversions = _AS_THEY_ARE if callee.heeds_lazy_bits and context.profile.shims_keep_lazy_bits else _CONVERSIONS
    if not _can_leave_out(operator, listing, context):
        return
    for version in listing.versions:
        name = f"aoti_torch_{device}_{operator.name.identifier}{f'_v{version.number}' * (version.number > 1)}"
        try:
            parameters = list(_parameters(operator.schema, left_out))
            body = _body(operator.schema, callee.name, conversions, left_out)
        except UnsupportedType:
            return
        if not _has_free_names(operator, parameters, context):
            return
        head = f"AOTITorchError {name}({', '.join(parameters)})"
        declaration = f"AOTI_TORCH_EXPORT {head};"
        if version.since:
            condition = f"TORCH_FEATURE_VERSION >= {version.since}"
            declaration = f"#if {condition}\n{declaration}\n#endif // {condition}"
        guarded = function("AOTI_TORCH_CONVERT_EXCEPTION_TO_ERROR_CODE(", body).replace("( {", "({", 1) + ");"
        yield Shim(operator, name, declaration, function(head, [guarded]))
        left_out.update(version.new_arguments)


def _can_leave_out(operator: ir.Operator, listing: ShimListing, context: AtenContext) -> bool:
    optional = [each.name for each in operator.schema.inputs if each.default or isinstance(each.type, ir.OptionalType)]
    wrong = [name for version in listing.versions for name in version.new_arguments if name not in optional]
    for name in wrong:
        message = f"`{name}` is no argument that a call of `{operator.name}` can leave out"
        context.diagnostics.append(Diagnostic("bad-shim-list", message, listing.location, did_you_mean(name, optional)))
    return not wrong


def _has_free_names(operator: ir.Operator, parameters: list[str], context: AtenContext) -> bool:
    """Reports each argument that is named like one of the shim's types, or a parameter that it adds, such as `ret0`."""
    words = " ".join(parameters).replace("*", " ").split()
    taken = [argument.name for argument in operator.schema.arguments if words.count(cpp_parameter(argument.name)) > 1]
    for name in taken:
        context.report(operator, "reserved-name", f"the operator's C shim needs the name `{name}`", word=name)
    return not taken


def _results(schema: ir.Schema) -> tuple[ir.Argument, ...]:
    """The caller already has what is written in place or to `out`."""
    return () if schema.outs or schema.name.is_inplace else schema.returns


def _parameters(schema: ir.Schema, left_out: set[str]) -> Iterator[str]:
    for argument in schema.outs + schema.inputs:
        if argument.name not in left_out:
            name, is_list = cpp_parameter(argument.name), "[" in argument.type.text
            if argument.type.text.count("[") + (argument.leaf == "Device") > 1:
                raise UnsupportedType(argument.type)
            yield f"{_ARGUMENTS.spell(argument.type)} {name}"
            yield from [f"int64_t {name}_len_"] * is_list + [f"int32_t {name}_index_"] * (argument.leaf == "Device")
    for index, result in enumerate(_results(schema)):
        yield f"{_RETURNS.spell(result.type)}* ret{index}"


def _body(schema: ir.Schema, callee: str, conversions: TypeTable, left_out: set[str]) -> list[str]:
    arguments = [
        _default(each) if each.name in left_out else _converted(each, conversions) for each in schema.arguments
    ]
    results = _results(schema)
    lines = [f"{'auto schemac_results = ' * bool(results)}{callee}({', '.join(arguments)});"]
    for index, (result, value) in enumerate(zip(results, parts_of("schemac_results", len(results)), strict=True)):
        # A caller passes null for a result that it does not want.
        lines.append(f"if (ret{index}) *ret{index} = {_RESULTS.get(result.leaf, '{}').format(value)};")
    return lines


def _converted(argument: ir.Argument, conversions: TypeTable) -> str:
    return conversions.spell(argument.type, argument.is_mutable).replace("@", cpp_parameter(argument.name))


def _default(argument: ir.Argument) -> str:
    return cpp_default(argument.type, argument.default) if argument.default else "std::nullopt"
