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
    """Returns the statement that calls `meta` on `schemac_op`, from a function with the signature `caller`."""
    return f"schemac_op.meta({call_arguments(caller, meta_signature(group, conventions))});"


def impl_inputs(caller: Signature, group: ir.Group, conventions: Conventions) -> list[str]:
    """Returns the C++ arguments of `impl` that come before its outputs.

    Each input is passed itself, or as the precomputed values that replace it. The values that replace no input follow.
    """
    values = {
        line.replaces: [f"schemac_values.{name}" for name in names_of(line.values)] for line in group.lead.precomputed
    }
    passed, inputs = [], group.lead.schema.inputs
    for argument, parameter in zip(inputs, conventions.structured.parameters(inputs), strict=True):
        passed += values.get(argument.name) or [call_arguments(caller, Signature("void", [parameter]))]
    return passed + values.get(None, [])


def meta_class(group: ir.Group, context: Context) -> str:
    """Returns the definition of the class that declares a group's `meta`."""
    export, conventions = context.profile.cpp_export, context.conventions
    signature = meta_signature(group, conventions)
    members = f"{signature.returns} meta({signature.definition});"
    if values := [value for line in group.lead.precomputed for value in line.values]:
        members = f"{_precomputed_struct(conventions.structured.parameters(values), export)}\n\n{members}"
    base = group.lead.structured_inherits or context.profile.cpp_meta_base
    return f"struct {export} {meta_class_name(group)} : public {base} {{\n{indented(members)}\n}};"


def impl_class(group: ir.Group, kernel: ir.Kernel, context: Context) -> str:
    """Returns the definition of the class that declares a kernel's `impl`. It derives from the group's meta class."""
    export = context.profile.kernel_export(kernel)
    base = f"{context.cpp_namespace}::meta::{meta_class_name(group)}"
    return (
        f"struct {export} structured_{kernel.name} : public {base} {{\n"
        f"  void impl({impl_signature(group, context.conventions).definition});\n"
        "};"
    )


def _precomputed_struct(values: list[Parameter], export: str) -> str:
    """Returns the struct in which `meta` returns its precomputed values.

    Its template arguments record which values are set, so `meta` compiles only if it sets each exactly once.
    """
    values = [Parameter(value.name, by_value(value.type)) for value in values]
    flags = ", ".join(f"bool {value.name.upper()} = false" for value in values)
    members = [*(_setter(value, values) for value in values), "\n".join(f"{value.definition};" for value in values)]
    body = indented("\n\n".join(members))
    return (
        f"template <{flags}>\nstruct {export} precompute_out {{\n{body}\n}};\n"
        f"using meta_return_ty = precompute_out<{', '.join(['true'] * len(values))}>;"
    )


def _setter(target: Parameter, values: list[Parameter]) -> str:
    """Returns the method that sets `target`. It returns a copy of the struct whose type marks that value as set."""
    flags = ", ".join("true" if value is target else value.name.upper() for value in values)
    fields = ", ".join("value" if value is target else f"this->{value.name}" for value in values)
    return (
        f"precompute_out<{flags}> set_{target.name}({target.type} value) {{\n"
        f'  static_assert(!{target.name.upper()}, "{target.name} is set twice");\n'
        f"  return {{{fields}}};\n"
        "}"
    )
