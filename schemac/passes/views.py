"""Groups each view operator with its copying and in-place variants."""

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.ir.operator import IMPLICIT, IMPLICIT_NESTED
from schemac.passes.families import FamilyKey, family_key, is_view

# How a copying variant's name ends -> how its view's name ends.
_COPY_SUFFIXES = {"_copy": "", "_scatter": "_inverse"}


class GroupViews:
    """Sets `Library.view_groups`, such as that of `transpose`, `transpose_copy` and `transpose_`."""

    name = "views"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        roles: dict[FamilyKey, dict[str, ir.Operator]] = {}
        for operator in library.operators:
            if role := _role(operator, context):
                stem, call_shape, result_shape = family_key(operator, context.profile)
                key = (_view_stem(stem) if role == "copy" else stem, call_shape, result_shape)
                roles.setdefault(key, {})[role] = operator
        groups = tuple(ir.ViewGroup(**members) for members in roles.values() if "view" in members)
        for group in groups:
            _check_copy(group, context)
            _check_inplace(group, context)
        return evolve(library, view_groups=groups)


def _role(operator: ir.Operator, context: Context) -> str | None:
    """Returns the field of a ViewGroup that an operator could fill, if any.

    It also reports an in-place view that lacks the tag `inplace_view`.
    """
    if not is_view(operator, context.profile):
        is_copy = operator.name.stem.endswith(tuple(_COPY_SUFFIXES)) and operator.schema.kind == "functional"
        return "copy" if is_copy else None
    if not operator.name.is_inplace:
        return "view"
    if "inplace_view" not in operator.tags:
        context.report(operator, "inplace-view", f"the in-place view `{operator.name}` needs the tag `inplace_view`")
    return "inplace"


def _view_stem(stem: str) -> str:
    """Returns the name of the view that belongs to a copying variant: `transpose` for `transpose_copy`."""
    view, separator, suffix = stem.rpartition("_")
    return view + _COPY_SUFFIXES[separator + suffix]


def _check_copy(group: ir.ViewGroup, context: Context) -> None:
    """Reports a copying variant without the tag `view_copy`, and a view that needs such a variant but has none."""
    view = group.view
    if group.copy is not None:
        if "view_copy" not in group.copy.tags:
            message = f"`{group.copy.name}` copies the view `{view.name}`, so it needs the tag `view_copy`"
            context.report(group.copy, "view-copy", message, related=view)
    elif not (IMPLICIT in view.keys or context.profile.matches("view_inverse", view.name.stem)):
        copy_name = evolve(view.name, name=f"{view.name.stem}_copy")
        hint = f"add `{copy_name}`, which functionalization calls in its place"
        context.report(view, "missing-view-copy", f"the view `{view.name}` has no copying variant", hint=hint)


def _check_inplace(group: ir.ViewGroup, context: Context) -> None:
    """Reports an in-place view that lacks an implicit composite kernel which its view has."""
    for key in (IMPLICIT, IMPLICIT_NESTED):
        if group.inplace and key in group.view.keys and key not in group.inplace.keys:
            message = f"`{group.inplace.name}` needs a {key} kernel, as `{group.view.name}` has one"
            context.report(group.inplace, "inplace-view", message, related=group.view)
