"""The tags with which a library's operators are defined in the dispatcher."""

from schemac import ir

# PyTorch before 2.13 lacks these two tags, and for a custom operator they say nothing that its schema does not.
_UNREGISTERED_TAGS = frozenset({"inplace", "out"})


def registered_tags(operator: ir.Operator, library: ir.Library) -> list[str]:
    implied = {"pointwise"} if _is_pointwise(operator, library) else set()
    return sorted((operator.tags | implied) - _UNREGISTERED_TAGS)


def _is_pointwise(operator: ir.Operator, library: ir.Library) -> bool:
    """Whether an operator computes a formula whose results all have the broadcast shape of all its tensors."""
    group = library.group_of(operator)
    formula = (group.functional if group else operator).formula
    return formula is not None and formula.is_elementwise and not operator.is_backward
