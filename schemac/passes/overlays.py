"""Adds the kernels that overlays name to their operators, which may be generated ones."""

from collections.abc import Iterator

from attrs import evolve

from schemac import ir
from schemac.base.diagnostics import Diagnostic, Location, did_you_mean
from schemac.context import Context
from schemac.ir.operator import COMPOSITE_KEYS
from schemac.passes.families import families


class ApplyOverlays:
    """Moves the kernels of `Library.additions` into the operators that they are for."""

    name = "overlays"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        if not library.additions:
            return library
        operators = {operator.qualified_name: operator for operator in library.operators}
        for addition in library.additions:
            if found := _target(addition, library, context):
                operator = operators[found.qualified_name]
                added = tuple(_kernels(addition, operator, context))
                check = "NoCheck" if context.profile.matches("transfer", found.name.name) else found.device_check
                operators[found.qualified_name] = evolve(operator, kernels=operator.kernels + added, device_check=check)
        for members in families(list(operators.values()), context.profile):
            _check_autograd(members, context)
            operators |= {member.qualified_name: member for member in _completed(members)}
        in_order = tuple([operators[original.qualified_name] for original in library.operators])
        return evolve(library, operators=in_order, additions=())


def _target(addition: ir.Addition, library: ir.Library, context: Context) -> ir.Operator | None:
    """Returns the operator that an addition names, or None after reporting that there is none."""
    if operator := library.find(addition.name.text):
        return operator
    hint = did_you_mean(addition.name.text, [known.name.text for known in library.operators])
    message = f"there is no operator `{addition.name}`"
    context.diagnostics.append(Diagnostic("unknown-operator", message, addition.origin.locate("op"), hint))
    return None


def _kernels(addition: ir.Addition, operator: ir.Operator, context: Context) -> Iterator[ir.Kernel]:
    """Yields an addition's kernels as the operator will hold them, and reports those that it cannot take."""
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
    """Reports a family for which an out-of-tree backend has kernels under both its own key and its autograd key."""
    keys = {kernel.key for member in members for kernel in member.kernels if kernel.owner is not None}
    if any(f"Autograd{key}" in keys for key in keys):
        names = ", ".join(f"`{member.name}`" for member in members)
        message = f"{names} are variants, so all or none of them go under `autograd`"
        context.diagnostics.append(Diagnostic("duplicate-kernel", message, Location(str(context.source))))


def _completed(members: list[ir.Operator]) -> Iterator[ir.Operator]:
    """Yields the variants that lack an out-of-tree backend's kernel, each with one that copies the functional result.

    This applies only to a family with an out variant, and only where the backend asked for it (`serves_variants`).
    """
    functional = next((member for member in members if member.schema.kind == "functional"), None)
    if functional is None or not any(member.schema.outs for member in members):
        return
    keys = [kernel.key for kernel in functional.kernels if kernel.serves_variants]
    for member in members:
        if missing := [key for key in keys if key not in member.keys]:
            added = [ir.Kernel(key, "", is_added=True, copies_functional=True) for key in missing]
            yield evolve(member, kernels=(*member.kernels, *added))
