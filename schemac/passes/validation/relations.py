"""Rules that relate an operator to its library and to other operators."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from schemac import ir
from schemac.base.diagnostics import did_you_mean
from schemac.context import Context


def check_relations(library: ir.Library, context: Context) -> None:
    """Checks each operator's tags, namespace, delegate, view and structured kernels against the library."""
    _check_unique_classes(library, context)
    tags = frozenset(tag.name for tag in library.tags)
    names = {operator.name.name for operator in library.operators}
    for operator in library.operators:
        if not operator.tags <= tags and not operator.is_generated:
            for tag in sorted(operator.tags - tags):
                hint = did_you_mean(tag, tags)
                context.report(operator, "unknown-tag", f"unknown tag `{tag}`", "tags", word=tag, hint=hint)
        if operator.namespace != library.name:
            message = f"the namespace `{operator.namespace}` is not this library's, `{library.name}`"
            context.report(operator, "library-namespace", message)
        if operator.structured_delegate and not operator.is_generated:
            _check_delegate(operator, operator.structured_delegate.text, library, context)
        if "inplace_view" in operator.tags and not operator.is_generated:
            _check_inplace_view(operator, names, context)


def check_unique_identifiers(library: ir.Library, _: Sequence[ir.Operator], context: Context) -> None:
    """Reports two operators that would share one `_ops` struct: those of one name, and also `a.b` and `a_b`."""
    _check_unique(library, attrgetter("name.identifier"), context)


def check_unique_qualified_names(library: ir.Library, _: Sequence[ir.Operator], context: Context) -> None:
    """Reports two operators of one name in one namespace."""
    _check_unique(library, attrgetter("qualified_name"), context)


def _check_unique(library: ir.Library, name_of: Callable[[ir.Operator], str], context: Context) -> None:
    seen: dict[str, ir.Operator] = {}
    for operator in library.operators:
        first = seen.setdefault(name_of(operator), operator)
        if first is not operator:
            clash = "is defined twice" if first.name == operator.name else f"has the C++ name of `{first.name}`"
            hint = "give it an overload name of its own"
            context.report(operator, "duplicate-operator", f"`{operator.name}` {clash}", hint=hint, related=first)


def _check_unique_classes(library: ir.Library, context: Context) -> None:
    """Reports two structured operators that name the same kernel, as each kernel is a class for one operator."""
    seen: dict[tuple[str, str], ir.Operator] = {}
    for operator in [operator for operator in library.operators if operator.structured]:
        for kernel in operator.kernels:
            first = seen.setdefault((kernel.namespace, kernel.name), operator) if kernel.is_structured else operator
            if first.name != operator.name:
                message = f"the structured kernel `{kernel.name}` already serves `{first.name}`"
                context.report(operator, "duplicate-kernel", message, related=first)
                break


def _check_delegate(operator: ir.Operator, name: str, library: ir.Library, context: Context) -> None:
    """Reports a `structured_delegate` that names no operator, or one that is not structured."""
    delegate = library.find(name)
    if delegate is None:
        hint = did_you_mean(name, [other.name.text for other in library.operators if other.structured])
        context.report(operator, "missing-delegate", f"there is no operator `{name}`", "structured_delegate", hint=hint)
    elif not delegate.structured:
        message, hint = f"`{name}` is not structured", "give it `structured: True`"
        context.report(operator, "wrong-delegate", message, "structured_delegate", hint=hint, related=delegate)


def _check_inplace_view(operator: ir.Operator, names: set[str], context: Context) -> None:
    """Reports an operator tagged `inplace_view` that is not named as the in-place variant of another."""
    if not operator.name.is_inplace:
        message = "an operator tagged `inplace_view` must have a name that ends in `_`"
        context.report(operator, "inplace-view", message, "tags", word="inplace_view")
    elif operator.name.stem not in names:
        message = f"there is no view `{operator.name.stem}` for this to be the in-place variant of"
        context.report(operator, "missing-view", message, "tags", word="inplace_view")
