"""What several passes ask of operators: which are variants of each other, and which are views."""

from collections.abc import Iterable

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
