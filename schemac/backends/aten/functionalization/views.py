"""Kernels that record a view, so that writes to it can be replayed on its base."""

from schemac import ir
from schemac.backends.aten.functionalization.kernels import arguments_with, call_below, call_on_meta, define, unwrapping
from schemac.backends.aten.functionalization.view_classes import class_name, has_several_results
from schemac.emit.cpp_code import function, names_of
from schemac.lowering.conventions import Conventions
from schemac.lowering.tables import by_value


def has_view_form(group: ir.ViewGroup) -> bool:
    """Whether a view aliases only its first argument, a Tensor, returns tensors, and has a copying variant."""
    schema = group.view.schema
    aliased = [argument for argument in schema.arguments if argument.alias]
    is_of_first = aliased == list(schema.arguments[:1]) and [argument.type for argument in aliased] == [ir.TENSOR]
    return is_of_first and group.view.result_shape in ("Tensor", "Tensor[]") and group.copy is not None


def view_kernel(operator: ir.Operator, copy: ir.Operator, conventions: Conventions) -> str:
    """Returns a kernel that takes a view, or a copy in its place, and records it in a ViewMeta.

    If the base is not a functional wrapper, the kernel only passes the call on.
    """
    signature, base = conventions.dispatcher.signature(operator), names_of(operator.schema.arguments)[0]
    unwrap, variables = unwrapping(operator, "schemac::unwrapped_as_is")
    arguments = arguments_with(operator, variables)
    call, if_plain = call_below(operator, arguments), f"if (!schemac::are_functional({base}))"
    record = [
        "const bool schemac_reapplies = impl::getFunctionalizationReapplyViewsTLS();",
        f"const auto schemac_view = {_new_view_meta(operator)};",
        f"std::optional<{by_value(signature.returns)}> schemac_reference;",
        function(f"if (schemac::needs_reference_strides({base}))", [f"schemac_reference = {call_on_meta(operator)};"]),
    ]
    if operator.name.is_inplace:
        lines = [function(if_plain, [*unwrap, f"{call};", f"return {base};"]), *record]
        lines.append(f"impl::mutate_view_meta({base}, schemac_view);")
        result = base
    else:
        lines = [*unwrap, function(if_plain, [f"return {call};"]), *record]
        lines.append(f"const auto schemac_value = schemac_reapplies ? {call} : {call_below(copy, arguments)};")
        lines.append(
            f"auto schemac_result = impl::create_functional_tensor_with_view_meta(schemac_value, {base}, schemac_view);"
        )
        result = "schemac_result"
    lines += [
        function("if (schemac_reference)", [f"impl::set_sizes_strides_offset({result}, *schemac_reference);"]),
        f"return {result};",
    ]
    return define(operator, signature, lines)


def _new_view_meta(operator: ir.Operator) -> str:
    """Returns the expression that makes the ViewMeta of a call from its arguments."""
    others = operator.schema.arguments[1:]
    symint_names = names_of([argument for argument in others if argument.leaf == "SymInt"])
    symbolic = [f"schemac::is_symbolic({name})" for name in symint_names]
    index = ["/*out_index=*/0"] if has_several_results(operator) else []
    arguments = [
        " || ".join(symbolic) or "false",
        *index,
        "schemac_reapplies",
        "schemac::inverse_mode(schemac_reapplies)",
        *names_of(others),
    ]
    return f"std::make_shared<{class_name(operator)}>({', '.join(arguments)})"
