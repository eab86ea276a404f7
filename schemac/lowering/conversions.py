"""Writes the arguments of a call from one convention to another. They are matched by name, and then converted."""

from schemac import ir
from schemac.lowering.conventions import Parameter, Signature

# (the type at hand, the type wanted) -> the expression. C++ makes all other conversions by itself.
_CONVERSIONS = {
    ("at::IntArrayRef", "c10::SymIntArrayRef"): "c10::fromIntArrayRefSlow({0})",
    ("at::OptionalIntArrayRef", "at::OptionalSymIntArrayRef"): (
        "{0} ? at::OptionalSymIntArrayRef(c10::fromIntArrayRefSlow(*{0})) : at::OptionalSymIntArrayRef()"
    ),
    ("c10::SymInt", "int64_t"): "{0}.guard_int(__FILE__, __LINE__)",
    ("::std::optional<c10::SymInt>", "::std::optional<int64_t>"): (
        "{0} ? ::std::optional({0}->guard_int(__FILE__, __LINE__)) : ::std::nullopt"
    ),
    ("c10::SymIntArrayRef", "at::IntArrayRef"): "C10_AS_INTARRAYREF_SLOW({0})",
    ("c10::SymIntArrayRef", "at::ArrayRef<int64_t>"): "C10_AS_INTARRAYREF_SLOW({0})",
    ("at::OptionalSymIntArrayRef", "::std::optional<at::ArrayRef<int64_t>>"): (
        "{0} ? ::std::optional(C10_AS_INTARRAYREF_SLOW(*{0})) : ::std::nullopt"
    ),
    ("at::OptionalSymIntArrayRef", "at::OptionalIntArrayRef"): (
        "{0} ? at::OptionalIntArrayRef(C10_AS_INTARRAYREF_SLOW(*{0})) : at::OptionalIntArrayRef()"
    ),
    ("const ::std::optional<at::Tensor> &", "at::OptionalTensorRef"): (
        "{0} && {0}->defined() ? at::OptionalTensorRef(*{0}) : at::OptionalTensorRef()"
    ),
    ("const ::std::optional<at::Scalar> &", "at::OptionalScalarRef"): (
        "{0} ? at::OptionalScalarRef(&*{0}) : at::OptionalScalarRef()"
    ),
}
_FROM_OPTIONS = {
    "dtype": "c10::optTypeMetaToScalarType(options.dtype_opt())",
    "layout": "options.layout_opt()",
    "device": "options.device_opt()",
    "pin_memory": "options.pinned_memory_opt()",
    # TensorOptions can hold a memory format too, and only one of the two may be set.
    "memory_format": "c10::impl::check_tensor_options_and_extract_memory_format(options, memory_format)",
}


def call_arguments(caller: Signature, callee: Signature) -> str:
    """Returns the arguments with which `caller` calls `callee`. A caller that lacks `self` is a method of Tensor."""
    if caller.definition == callee.definition:
        return ", ".join([parameter.name for parameter in callee.parameters])
    at_hand = {parameter.name: parameter for parameter in caller.parameters}
    return ", ".join([_supply(wanted, at_hand) for wanted in callee.parameters])


def _supply(wanted: Parameter, at_hand: dict[str, Parameter]) -> str:
    """Returns the expression that gives one parameter its value, from the caller's parameters."""
    is_option = wanted.name in _FROM_OPTIONS and wanted.argument and isinstance(wanted.argument.type, ir.OptionalType)
    if is_option and "options" in at_hand and at_hand["options"].is_packed_options:
        return _FROM_OPTIONS[wanted.name]
    if wanted.name == "self" and "self" not in at_hand:
        return "const_cast<at::Tensor&>(*this)" if wanted.is_writable else "*this"
    conversion = _CONVERSIONS.get((at_hand[wanted.name].type, wanted.type))
    return conversion.format(wanted.name) if conversion else wanted.name
