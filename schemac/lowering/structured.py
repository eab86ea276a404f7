"""The classes of the structured-kernel API: one with `meta` for a group, and one with `impl` for each kernel."""

from schemac import ir
from schemac.context import Context
from schemac.lowering.conventions import Conventions, Parameter, Signature
from schemac.lowering.conversions import call_arguments
from schemac.lowering.cpp_code import names_of
from schemac.lowering.exports import kernel_export
from schemac.lowering.names import free_name
from schemac.lowering.tables import by_value
from schemac.templates import indented


def meta_class_name(group: ir.Group) -> str:
    return f"structured_{group.functional.name.identifier}"


def meta_signature(group: ir.Group, conventions: Conventions) -> Signature:
    returns = "meta_return_ty" if group.lead.precomputed else "void"
    return Signature(returns, conventions.structured.parameters(group.functional.schema.inputs))


def impl_signature(group: ir.Group, conventions: Conventions) -> Signature:
    lead = group.lead
    values = {line.replaces: line.values for line in lead.precomputed}
    inputs = [value for each in lead.schema.inputs for value in values.get(each.name, (each,))]
    count, taken = len(lead.schema.returns), [value.name for value in (*inputs, *values.get(None, ()))]
    outs = [ir.Argument(free_name(f"out{index}" if count > 1 else "out", taken), ir.TENSOR) for index in range(count)]
    arguments = [*inputs, *values.get(None, ()), *(lead.schema.outs or outs)]
    return Signature("void", conventions.structured.parameters(arguments))


def meta_call(caller: Signature, group: ir.Group, conventions: Conventions) -> str:
    return f"schemac_op.meta({call_arguments(caller, meta_signature(group, conventions))});"


def impl_inputs(caller: Signature, group: ir.Group, conventions: Conventions) -> list[str]:
    """Each argument, or the precomputed values that replace it, and then the values that replace none."""
    values = {
        line.replaces: [f"schemac_values.{name}" for name in names_of(line.values)] for line in group.lead.precomputed
    }
    passed, inputs = [], group.lead.schema.inputs
    for argument, parameter in zip(inputs, conventions.structured.parameters(inputs), strict=True):
        passed += values.get(argument.name) or [call_arguments(caller, Signature("void", [parameter]))]
    return passed + values.get(None, [])


def meta_class(group: ir.Group, conventions: Conventions, context: Context) -> str:
    export = context.profile.cpp_export
    signature = meta_signature(group, conventions)
    members = f"{signature.returns} meta({signature.definition});"
    if values := [value for line in group.lead.precomputed for value in line.values]:
        members = f"{_precomputed_struct(conventions.structured.parameters(values), export)}\n\n{members}"
    base = group.lead.structured_inherits or context.profile.cpp_meta_base
    return f"struct {export} {meta_class_name(group)} : public {base} {{\n{indented(members)}\n}};"


def impl_class(group: ir.Group, kernel: ir.Kernel, conventions: Conventions, context: Context) -> str:
    export = kernel_export(kernel, context.profile)
    base = f"{context.cpp_namespace}::meta::{meta_class_name(group)}"
    return (
        f"struct {export} structured_{kernel.name} : public {base} {{\n"
        f"  void impl({impl_signature(group, conventions).definition});\n"
        "};"
    )


def _precomputed_struct(values: list[Parameter], export: str) -> str:
    """Its type records which values are set, so `meta` compiles only when it sets each exactly once."""
    values = [Parameter(each.name, by_value(each.type)) for each in values]
    flags = ", ".join(f"bool {each.name.upper()} = false" for each in values)
    members = [*(_setter(each, values) for each in values), "\n".join(f"{each.definition};" for each in values)]
    body = indented("\n\n".join(members))
    return (
        f"template <{flags}>\nstruct {export} precompute_out {{\n{body}\n}};\n"
        f"using meta_return_ty = precompute_out<{', '.join(['true'] * len(values))}>;"
    )


def _setter(target: Parameter, values: list[Parameter]) -> str:
    flags = ", ".join("true" if each is target else each.name.upper() for each in values)
    fields = ", ".join("value" if each is target else f"this->{each.name}" for each in values)
    return (
        f"precompute_out<{flags}> set_{target.name}({target.type} value) {{\n"
        f'  static_assert(!{target.name.upper()}, "{target.name} is set twice");\n'
        f"  return {{{fields}}};\n"
        "}"
    )
