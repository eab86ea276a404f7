"""Gives operators, generated ones too, the kernels that overlays add."""

from collections.abc import Iterator

from attrs import evolve

from schemac import ir
from schemac.base.diagnostics import Diagnostic, Location, did_you_mean
from schemac.context import Context
from schemac.ir.operator import COMPOSITE_KEYS
from schemac.passes.families import families


class ApplyOverlays:
    name = "overlays"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        if not library.additions:
            return library
        operators = {each.qualified_name: each for each in library.operators}
        for addition in library.additions:
            if found := _target(addition, library, context):
                operator = operators[found.qualified_name]
                added = tuple(_kernels(addition, operator, context))
                check = "NoCheck" if context.profile.matches("transfer", found.name.name) else found.device_check
                operators[found.qualified_name] = evolve(operator, kernels=operator.kernels + added, device_check=check)
        for members in families(list(operators.values()), context.profile):
            _check_autograd(members, context)
            operators |= {each.qualified_name: each for each in _completed(members)}
        return evolve(
            library, operators=tuple([operators[each.qualified_name] for each in library.operators]), additions=()
        )


def _target(addition: ir.Addition, library: ir.Library, context: Context) -> ir.Operator | None:
    if operator := library.find(addition.name.text):
        return operator
    hint = did_you_mean(addition.name.text, [each.name.text for each in library.operators])
    message = f"there is no operator `{addition.name}`"
    context.diagnostics.append(Diagnostic("unknown-operator", message, addition.origin.locate("op"), hint))
    return None


def _kernels(addition: ir.Addition, operator: ir.Operator, context: Context) -> Iterator[ir.Kernel]:
    keys = set(operator.keys)
    for kernel in addition.kernels:
        place = addition.origin.locate("dispatch", word=kernel.key)
        name = kernel.name if kernel.owner is None else operator.schema.cpp_name + kernel.name
        kernel = evolve(kernel, name=name, is_structured=kernel.is_structured and operator.structured)
        if kernel.key in keys or (kernel.key in COMPOSITE_KEYS and not keys.isdisjoint(COMPOSITE_KEYS)):
            message = f"`{operator.name}` already has a kernel for {kernel.key}"
            context.diagnostics.append(
                Diagnostic("duplicate-kernel", message, place, "", operator.origin.locate("dispatch"))
            )
        elif kernel.takes_symint and not operator.schema.takes("SymInt"):
            message = f"this kernel is for SymInt, but `{operator.name}` takes none"
            context.diagnostics.append(Diagnostic("symint-kernel", message, place))
        else:
            keys.add(kernel.key)
            yield kernel


def _check_autograd(members: list[ir.Operator], context: Context) -> None:
    keys = {kernel.key for member in members for kernel in member.kernels if kernel.owner is not None}
    if any(f"Autograd{each}" in keys for each in keys):
        names = ", ".join(f"`{each.name}`" for each in members)
        message = f"{names} are variants, so all or none of them go under `autograd`"
        context.diagnostics.append(Diagnostic("duplicate-kernel", message, Location(str(context.source))))


def _completed(members: list[ir.Operator]) -> Iterator[ir.Operator]:
    """A backend that has only the functional variant gets the others from it, if it asks for that."""
    functional = next((each for each in members if each.schema.kind == "functional"), None)
    if functional is None or not any(each.schema.outs for each in members):
        return
    keys = [kernel.key for kernel in functional.kernels if kernel.serves_variants]
    for member in members:
        if added := [
            ir.Kernel(key, "", is_added=True, copies_functional=True) for key in keys if key not in member.keys
        ]:
            yield evolve(member, kernels=(*member.kernels, *added))
