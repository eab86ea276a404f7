"""Pairs the functional, in-place, mutable and out variants of each computation."""

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.ir.schema import FUNCTIONAL_SUFFIX
from schemac.passes.families import Family, families, near_miss


class PairVariants:
    """Sets `Library.groups`, and reports variants that do not fit together.

    With `needs_out`, as in PyTorch's tree, only operators that have an out variant form a group.
    """

    name = "pairing"

    def __init__(self, *, needs_out: bool) -> None:
        self._needs_out = needs_out

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        groups = []
        for members in families(library.operators, context.profile):
            family = _by_kind(members, context)
            if group := _group(family, self._needs_out):
                _check_group(group, library, context)
                groups.append(group)
            else:
                _check_ungrouped(family, library, context)
        return evolve(library, groups=tuple(groups))


def _by_kind(members: list[ir.Operator], context: Context) -> Family:
    """Returns a family's members by their kind, and reports each member whose kind an earlier one has."""
    family: Family = {}
    for member in members:
        first = family.setdefault(member.schema.kind, member)
        if first is not member and first.name != member.name:  # validation reports equal names
            message = f"`{member.name}` takes and returns the same as `{first.name}`"
            context.report(member, "duplicate-signature", message, related=first)
    return family


def _group(family: Family, needs_out: bool) -> ir.Group | None:
    """Returns the family as a group, or None if it lacks a functional variant or the other variants that it needs."""
    functional = family.get("functional")
    has_variants = "out" in family if needs_out else len(family) > 1
    if functional is None or not (has_variants or functional.structured):
        return None
    return ir.Group(functional, family.get("out"), family.get("inplace"), family.get("mutable"))


def _check_group(group: ir.Group, library: ir.Library, context: Context) -> None:
    """Reports members with the wrong delegate or namespace, and a functional variant that lacks `_functional`."""
    lead, functional = group.lead, group.functional
    for member in group.operators:
        if lead.structured and member is not lead and member.structured_delegate != lead.name:
            if _has_sound_delegate(member, library):
                message = f"`{member.name}` is a variant of the structured `{lead.name}`, but does not delegate to it"
                hint = f"give it `structured_delegate: {lead.name}`"
                context.report(member, "wrong-delegate", message, "structured_delegate", hint=hint, related=lead)
        elif not lead.structured:
            _check_stray_delegate(member, library, context)
        if member.namespace != functional.namespace:
            message = f"`{member.name}` and `{functional.name}` are variants, but in different namespaces"
            context.report(member, "variant-namespace", message, related=functional)
    if group.mutable and not functional.name.name.endswith(FUNCTIONAL_SUFFIX):
        message = f"the functional variant of `{group.mutable.name}` must end in `{FUNCTIONAL_SUFFIX}`"
        context.report(functional, "functional-name", message, related=group.mutable)


def _check_ungrouped(family: Family, library: ir.Library, context: Context) -> None:
    """Reports the members of a family that need a group, where the family forms none."""
    out = family.get("out")
    if "functional" not in family and (out or len(family) > 1):
        member = out or next(iter(family.values()))
        _report_missing_functional(member, library, context)
        if context.profile.enforces("missing-functional", member):
            return
    for member in family.values():
        _check_stray_delegate(member, library, context)
        if member.is_generated and not member.is_internal:
            message = f"`{member.name}` is generated only together with a functional and an out variant"
            context.report(member, "missing-autogen", message, "autogen")


def _report_missing_functional(member: ir.Operator, library: ir.Library, context: Context) -> None:
    """Reports that a variant has no functional variant, and names an operator that nearly is one."""
    message = f"`{member.name}` has no functional variant with the same arguments and results"
    near, word, hint = library.find(member.name.stem), "", "write one, or name it under `autogen`"
    if context.profile.enforces("missing-functional", member) and (miss := near_miss(member, library.operators)):
        near, word, hint = miss.functional, miss.word, f"beside `{miss.functional.name}`, {miss.cause}"
    context.report(member, "missing-functional", message, word=word, hint=hint, related=near)


def _check_stray_delegate(member: ir.Operator, library: ir.Library, context: Context) -> None:
    """Reports an operator that delegates to a structured operator of which it is not a variant."""
    if member.structured_delegate and _has_sound_delegate(member, library):
        message = f"`{member.name}` does not take and return the same as `{member.structured_delegate}`"
        delegate = library.find(member.structured_delegate.text)
        context.report(member, "wrong-delegate", message, "structured_delegate", related=delegate)


def _has_sound_delegate(member: ir.Operator, library: ir.Library) -> bool:
    """Whether an operator has no delegate, or one that exists and is structured. Validation reports any other."""
    if member.structured_delegate is None:
        return True
    delegate = library.find(member.structured_delegate.text)
    return delegate is not None and delegate.structured
