"""Overloads that Python never picks, since one before them takes all their calls."""

from schemac import ir
from schemac.context import Context

# The types whose Python values each type takes too.
_WIDER = {
    "int": ("SymInt",),
    "SymInt": ("int",),
    "float": ("int", "SymInt"),
    "Scalar": ("int", "SymInt", "float", "bool"),
}


def check_reachable(function: ir.PythonFunction, context: Context) -> None:
    for index, overload in enumerate(function.overloads):
        first = next((each for each in function.overloads[:index] if _covers(each, overload)), None)
        if first and not overload.deprecation:
            operator = overload.operator
            message = f"Python never calls `{operator.name}`, since `{first.operator.name}` takes all its calls first"
            hint = "give one of them an argument, or a name for one, that the other lacks"
            context.report(
                operator, "unreachable-overload", message, hint=hint, related=first.operator, severity="warning"
            )


def _covers(first: ir.Overload, later: ir.Overload) -> bool:
    by_name, passed = {each.name: each for each in first.inputs}, {each.name for each in later.inputs}
    return (
        [each.name for each in first.positional[: len(later.positional)]] == [each.name for each in later.positional]
        and all(each.name in by_name and _stands_for(by_name[each.name], each) for each in later.inputs)
        and all(each.default for each in first.inputs if each.name not in passed)
        and len(later.outs) in (0, len(first.outs))
    )


def _stands_for(first: ir.Argument, later: ir.Argument) -> bool:
    return _takes(first.type, later.type) and (first.default is not None or later.default is None)


def _takes(first: ir.Type, later: ir.Type) -> bool:
    if isinstance(first, ir.OptionalType):
        return _takes(first.element, later.element if isinstance(later, ir.OptionalType) else later)
    if isinstance(first, ir.ListType) and isinstance(later, ir.ListType):  # a sized list also takes a lone value
        return (first.size is not None or later.size is None) and _takes(first.element, later.element)
    return first == later or later.text in _WIDER.get(first.text, ())
