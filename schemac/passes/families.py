"""Tells which operators are variants of each other, and which are views. Several passes need to know.

A family is the functional, in-place, mutable and out variants of one computation, such as `add`, `add_` and `add.out`.
The `pairing` pass turns a family into an `ir.Group` if it has the members that a group needs.
"""

from collections.abc import Iterable
from typing import NamedTuple

from attrs import evolve

from schemac import ir
from schemac.profiles import Profile

Family = dict[ir.Kind, ir.Operator]
FamilyKey = tuple[str, str, str]


def family_key(operator: ir.Operator, profile: Profile) -> FamilyKey:
    """Returns what the variants of one computation share: the stem of the name, the arguments and the results.

    What a variant writes in place or to an out argument counts as a result. Where one variant lacks a default that the
    others have, the profile's `assumed_defaults` supplies it.
    """
    if operator.formula_text is not None and operator.schema.written:  # it says itself what it writes
        return operator.name.text, "", ""
    shaped = operator
    if assumed := profile.assumed_defaults.get(operator.name.text):
        defaults = {name: ir.Default(text, None) for name, text in assumed.items()}
        positional = tuple(
            evolve(argument, default=defaults[argument.name]) if argument.name in defaults else argument
            for argument in operator.schema.positional
        )
        shaped = evolve(operator, schema=evolve(operator.schema, positional=positional))
    return operator.name.stem, shaped.call_shape, operator.result_shape


def families(operators: Iterable[ir.Operator], profile: Profile) -> Iterable[list[ir.Operator]]:
    """Returns the operators in lists of equal `family_key`, in the order of the file."""
    by_key: dict[FamilyKey, list[ir.Operator]] = {}
    for operator in operators:
        by_key.setdefault(family_key(operator, profile), []).append(operator)
    return by_key.values()


def is_view(operator: ir.Operator, profile: Profile) -> bool:
    """Whether an operator returns a view of an input, or changes its input in place into another view."""
    if "inplace_view" in operator.tags:
        return not profile.matches("not_a_view", operator.name.name)
    return operator.schema.returns_view


class NearMiss(NamedTuple):
    """A functional operator that differs from a variant in one argument."""

    functional: ir.Operator
    cause: str  # the difference, as a phrase for a message
    word: str  # the argument of the variant that is at fault, if it has one


def near_miss(variant: ir.Operator, operators: Iterable[ir.Operator]) -> NearMiss | None:
    """Returns the first functional operator with the variant's stem that differs from it in one argument, if any."""
    mine = _described_arguments(variant)
    for other in operators:
        if other.schema.kind != "functional" or other.name.stem != variant.name.stem:
            continue
        theirs = _described_arguments(other)
        extra = [argument for argument in mine if argument not in theirs]
        lacking = [argument for argument in theirs if argument not in mine]
        if len(extra) == 1 == len(lacking):
            return NearMiss(other, f"it has {extra[0][1]} in place of {lacking[0][1]}", extra[0][0])
        if len(extra) + len(lacking) == 1:
            name, text = (extra + lacking)[0]
            return NearMiss(other, f"it {'also has' if extra else 'lacks'} {text}", name if extra else "")
    return None


def _described_arguments(operator: ir.Operator) -> list[tuple[str, str]]:
    """Returns the name of each input, with the words by which a message describes that input."""
    positional = [(argument.name, f"`{argument.plain_text}`") for argument in operator.schema.positional]
    return positional + [(argument.name, f"the keyword `{argument.plain_text}`") for argument in operator.keywords]
