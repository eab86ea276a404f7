"""The classes of the structured-kernel API: one with `meta` for a group, and one with `impl` for each kernel."""

from schemac import ir
from schemac.base.templates import indented
from schemac.context import Context
from schemac.emit.cpp_code import names_of
from schemac.lowering.conventions import Conventions, Parameter, Signature
from schemac.lowering.conversions import call_arguments
from schemac.lowering.structured import impl_signature, meta_signature
from schemac.lowering.tables import by_value


def meta_class_name(group: ir.Group) -> str:
    return f"structured_{group.functional.name.identifier}"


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


def meta_class(group: ir.Group, context: Context) -> str:
    export, conventions = context.profile.cpp_export, context.conventions
    signature = meta_signature(group, conventions)
    members = f"{signature.returns} meta({signature.definition});"
    if values := [value for line in group.lead.precomputed for value in line.values]:
        members = f"{_precomputed_struct(conventions.structured.parameters(values), export)}\n\n{members}"
    base = group.lead.structured_inherits or context.profile.cpp_meta_base
    return f"struct {export} {meta_class_name(group)} : public {base} {{\n{indented(members)}\n}};"


def impl_class(group: ir.Group, kernel: ir.Kernel, context: Context) -> str:
    export = context.profile.kernel_export(kernel)
    base = f"{context.cpp_namespace}::meta::{meta_class_name(group)}"
    return (
        f"struct {export} structured_{kernel.name} : public {base} {{\n"
        f"  void impl({impl_signature(group, context.conventions).definition});\n"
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
