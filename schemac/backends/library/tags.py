"""The tags with which a library's operators are defined in the dispatcher."""

from schemac import ir

# PyTorch before 2.13 lacks these two tags, and for a custom operator they say nothing that its schema does not.
_UNREGISTERED_TAGS = frozenset({"inplace", "out"})


def registered_tags(operator: ir.Operator, library: ir.Library) -> list[str]:
    implied = {"pointwise"} if library.computes_formula(operator) else set()
    return sorted((operator.tags | implied) - _UNREGISTERED_TAGS)
