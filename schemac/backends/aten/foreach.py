"""The one rule that PyTorch's Python bindings have for its foreach operators, which the stubs must follow."""

from schemac import ir
from schemac.profiles import Profile


def returns_its_list(operator: ir.Operator, profile: Profile) -> bool:
    """Whether this is an in-place foreach operator. It returns nothing, but its binding returns the list it got."""
    return operator.name.is_inplace and not operator.schema.returns and profile.matches("foreach", operator.name.name)
