"""Warns of overloads that Python never picks, since an earlier overload accepts all their calls."""

from schemac import ir
from schemac.context import Context

# A type -> the other types whose Python values it accepts too.
_WIDER = {
    "int": ("SymInt",),
    "SymInt": ("int",),
    "float": ("int", "SymInt"),
    "Scalar": ("int", "SymInt", "float", "bool"),
}


def check_reachable(function: ir.PythonFunction, context: Context) -> None:
    for index, overload in enumerate(function.overloads):
        first = next((earlier for earlier in function.overloads[:index] if _covers(earlier, overload)), None)
        if first and not overload.deprecation:
            operator = overload.operator
            message = f"Python never calls `{operator.name}`, since `{first.operator.name}` takes all its calls first"
            hint = "give one of them an argument, or a name for one, that the other lacks"
            context.report(
                operator, "unreachable-overload", message, hint=hint, related=first.operator, severity="warning"
            )


def _covers(first: ir.Overload, later: ir.Overload) -> bool:
    """Whether the overload `first` accepts every call that `later` accepts."""
    by_name = {argument.name: argument for argument in first.inputs}
    passed = {argument.name for argument in later.inputs}
    positional_names = [argument.name for argument in later.positional]
    return (
        [argument.name for argument in first.positional[: len(positional_names)]] == positional_names
        and all(given.name in by_name and _stands_for(by_name[given.name], given) for given in later.inputs)
        and all(argument.default for argument in first.inputs if argument.name not in passed)
        and len(later.outs) in (0, len(first.outs))
    )


def _stands_for(first: ir.Argument, later: ir.Argument) -> bool:
    """Whether the argument `first` accepts all values of `later`, and may be left out wherever `later` may."""
    return _takes(first.type, later.type) and (first.default is not None or later.default is None)


def _takes(first: ir.Type, later: ir.Type) -> bool:
    """Whether the type `first` accepts every Python value that the type `later` accepts."""
    if isinstance(first, ir.OptionalType):
        return _takes(first.element, later.element if isinstance(later, ir.OptionalType) else later)
    if isinstance(first, ir.ListType) and isinstance(later, ir.ListType):  # a sized list also takes a lone value
        return (first.size is not None or later.size is None) and _takes(first.element, later.element)
    return first == later or later.text in _WIDER.get(first.text, ())
