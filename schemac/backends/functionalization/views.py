"""Kernels that record a view, so that writes to it can be replayed on its base."""

from schemac import ir
from schemac.backends.functionalization.kernels import arguments_with, call_below, call_on_meta, define, unwrapping
from schemac.backends.functionalization.view_classes import class_name, has_several_results
from schemac.lowering.conventions import Conventions
from schemac.lowering.cpp_code import function, names_of
from schemac.lowering.tables import by_value


def has_view_form(group: ir.ViewGroup) -> bool:
    schema = group.view.schema
    aliased = [each for each in schema.arguments if each.alias]
    is_of_first = aliased == list(schema.arguments[:1]) and [each.type for each in aliased] == [ir.TENSOR]
    return is_of_first and group.view.result_shape in ("Tensor", "Tensor[]") and group.copy is not None


def view_kernel(operator: ir.Operator, copy: ir.Operator, conventions: Conventions) -> str:
    signature, base = conventions.dispatcher.signature(operator), names_of(operator.schema.arguments)[0]
    unwrap, variables = unwrapping(operator, "unwrapped_as_is_")
    arguments = arguments_with(operator, variables)
    call, is_plain = call_below(operator, arguments), f"if (!are_functional_({base}))"
    record = [
        "const bool reapplies_ = impl::getFunctionalizationReapplyViewsTLS();",
        f"const auto view_ = {_new_view(operator)};",
        f"std::optional<{by_value(signature.returns)}> reference_;",
        function(f"if (needs_reference_strides_({base}))", [f"reference_ = {call_on_meta(operator)};"]),
    ]
    if operator.name.is_inplace:
        lines = [function(is_plain, [*unwrap, f"{call};", f"return {base};"]), *record]
        lines.append(f"impl::mutate_view_meta({base}, view_);")
        result = base
    else:
        lines = [*unwrap, function(is_plain, [f"return {call};"]), *record]
        lines.append(f"const auto value_ = reapplies_ ? {call} : {call_below(copy, arguments)};")
        lines.append(f"auto result_ = impl::create_functional_tensor_with_view_meta(value_, {base}, view_);")
        result = "result_"
    lines += [
        function("if (reference_)", [f"impl::set_sizes_strides_offset({result}, *reference_);"]),
        f"return {result};",
    ]
    return define(operator, signature, lines)


def _new_view(operator: ir.Operator) -> str:
    others = operator.schema.arguments[1:]
    symbolic = [f"is_symbolic_({name})" for name in names_of([each for each in others if each.leaf == "SymInt"])]
    index = ["/*out_index=*/0"] * has_several_results(operator)
    arguments = [" || ".join(symbolic) or "false", *index, "reapplies_", "inverse_mode_(reapplies_)", *names_of(others)]
    return f"std::make_shared<{class_name(operator)}>({', '.join(arguments)})"
