"""The C shims of one operator.

A shim takes plain C types, stores its results through pointers, and turns an exception into an error code.
"""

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
# A Device is passed as its device type, and a list as a pointer. A second parameter gives the index or the length.
_ARGUMENTS = TypeTable(_VALUES | {"Device": "int32_t", "T?": "{T}*", "T[]": "const {T}*"})

# The expressions that make a C++ argument of its C parameters, with the helpers of aoti_torch/utils.h.
# `@` stands for the parameter's name.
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
# These pass tensors on without resolving their conjugate and negative bits, for a callee that handles the bits itself.
_KEEPING_LAZY_BITS = _CONVERSIONS.layer(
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
    """The C++ function that a shim calls, and whether it handles a tensor's conjugate and negative bits itself."""

    name: str
    heeds_lazy_bits: bool


class Shim(NamedTuple):
    """One C function, with its text for the header and for the source."""

    operator: ir.Operator
    name: str
    declaration: str
    definition: str


def shims_of(
    operator: ir.Operator, listing: ShimListing, device: str, callee: Callee, context: AtenContext
) -> Iterator[Shim]:
    """Yields a shim for each listed version of an operator, or none if it has a type that C cannot pass.

    The newest version comes first. Each older one leaves out the arguments that were added after it.
    """
    left_out: set[str] = set()
    conversions = (
        _KEEPING_LAZY_BITS if callee.heeds_lazy_bits and context.profile.shims_keep_lazy_bits else _CONVERSIONS
    )
    if not _can_leave_out(operator, listing, context):
        return
    for version in listing.versions:
        suffix = f"_v{version.number}" if version.number > 1 else ""
        name = f"aoti_torch_{device}_{operator.name.identifier}{suffix}"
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
    """Whether each new argument is optional or has a default, as older versions need. Reports those that do not."""
    optional = [
        argument.name
        for argument in operator.schema.inputs
        if argument.default or isinstance(argument.type, ir.OptionalType)
    ]
    wrong = [name for version in listing.versions for name in version.new_arguments if name not in optional]
    for name in wrong:
        message = f"`{name}` is no argument that a call of `{operator.name}` can leave out"
        context.diagnostics.append(Diagnostic("bad-shim-list", message, listing.location, did_you_mean(name, optional)))
    return not wrong


def _has_free_names(operator: ir.Operator, parameters: list[str], context: AtenContext) -> bool:
    """Whether no argument's name clashes with the shim's own names. Reports each one that does.

    The shim's own names are those of its C types and of the parameters that it adds, such as `ret0`.
    """
    words = " ".join(parameters).replace("*", " ").split()
    taken = [argument.name for argument in operator.schema.arguments if words.count(cpp_parameter(argument.name)) > 1]
    for name in taken:
        context.report(operator, "reserved-name", f"the operator's C shim needs the name `{name}`", word=name)
    return not taken


def _results(schema: ir.Schema) -> tuple[ir.Argument, ...]:
    """Returns the results that a shim hands back. The caller already has what is written in place or to `out`."""
    return () if schema.outs or schema.name.is_inplace else schema.returns


def _parameters(schema: ir.Schema, left_out: set[str]) -> Iterator[str]:
    """Yields a shim's C parameters: the out arguments, then the inputs, then a pointer for each result."""
    for argument in schema.outs + schema.inputs:
        if argument.name not in left_out:
            name, is_list = cpp_parameter(argument.name), "[" in argument.type.text
            if argument.type.text.count("[") + (argument.leaf == "Device") > 1:
                raise UnsupportedType(argument.type)
            yield f"{_ARGUMENTS.spell(argument.type)} {name}"
            if is_list:
                yield f"int64_t {name}_len_"
            if argument.leaf == "Device":
                yield f"int32_t {name}_index_"
    for index, result in enumerate(_results(schema)):
        yield f"{_RETURNS.spell(result.type)}* ret{index}"


def _body(schema: ir.Schema, callee: str, conversions: TypeTable, left_out: set[str]) -> list[str]:
    arguments = [
        _default(argument) if argument.name in left_out else _converted(argument, conversions)
        for argument in schema.arguments
    ]
    results = _results(schema)
    call = f"{callee}({', '.join(arguments)});"
    lines = [f"auto schemac_results = {call}" if results else call]
    for index, (result, value) in enumerate(zip(results, parts_of("schemac_results", len(results)), strict=True)):
        # A caller passes null for a result that it does not want.
        lines.append(f"if (ret{index}) *ret{index} = {_RESULTS.get(result.leaf, '{}').format(value)};")
    return lines


def _converted(argument: ir.Argument, conversions: TypeTable) -> str:
    return conversions.spell(argument.type, argument.is_mutable).replace("@", cpp_parameter(argument.name))


def _default(argument: ir.Argument) -> str:
    return cpp_default(argument.type, argument.default) if argument.default else "std::nullopt"
