"""What several passes ask of operators: which are variants of each other, and which are views."""

from collections.abc import Iterable
from typing import NamedTuple

from attrs import evolve

from schemac import ir
from schemac.profiles import Profile

Family = dict[ir.Kind, ir.Operator]
FamilyKey = tuple[str, str, str]


def family_key(operator: ir.Operator, profile: Profile) -> FamilyKey:
    """Variants share a name, arguments and results, once writing in place or to `out` is read as returning."""
    shaped = operator
    if assumed := profile.assumed_defaults.get(operator.name.text):
        positional = tuple(
            evolve(each, default=ir.Default(assumed[each.name], None)) if each.name in assumed else each
            for each in operator.schema.positional
        )
        shaped = evolve(operator, schema=evolve(operator.schema, positional=positional))
    return operator.name.stem, shaped.call_shape, operator.result_shape


def families(operators: Iterable[ir.Operator], profile: Profile) -> Iterable[list[ir.Operator]]:
    """The operators, gathered by `family_key` in the order of the file."""
    by_key: dict[FamilyKey, list[ir.Operator]] = {}
    for operator in operators:
        by_key.setdefault(family_key(operator, profile), []).append(operator)
    return by_key.values()


def is_view(operator: ir.Operator, profile: Profile) -> bool:
    if "inplace_view" in operator.tags:
        return not profile.matches("not_a_view", operator.name.name)
    return operator.schema.returns_view


class NearMiss(NamedTuple):
    functional: ir.Operator
    cause: str
    word: str  # the argument of the variant that is at fault, if it has one


def near_miss(variant: ir.Operator, operators: Iterable[ir.Operator]) -> NearMiss | None:
    """A functional operator that would be the variant's own, but for one argument."""
    mine = _spelled(variant)
    for other in [
        each for each in operators if each.schema.kind == "functional" and each.name.stem == variant.name.stem
    ]:
        theirs = _spelled(other)
        extra, lacking = [each for each in mine if each not in theirs], [each for each in theirs if each not in mine]
        if len(extra) == 1 == len(lacking):
            return NearMiss(other, f"it has {extra[0][1]} in place of {lacking[0][1]}", extra[0][0])
        if len(extra) + len(lacking) == 1:
            name, text = (extra + lacking)[0]
            return NearMiss(other, f"it {'also has' if extra else 'lacks'} {text}", name if extra else "")
    return None


def _spelled(operator: ir.Operator) -> list[tuple[str, str]]:
    positional = [(each.name, f"`{each.plain_text}`") for each in operator.schema.positional]
    return positional + [(each.name, f"the keyword `{each.plain_text}`") for each in operator.keywords]
