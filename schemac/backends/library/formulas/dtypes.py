"""The dtypes that a formula is built for."""

from schemac import ir
from schemac.context import Context


def dtypes_of(operator: ir.Operator, context: Context) -> list[str]:
    """Returns the operator's `dtypes`, with each class of dtypes, such as `Floating`, expanded to its members."""
    classes = context.profile.dtype_classes
    return list(dict.fromkeys([dtype for word in operator.dtypes for dtype in classes.get(word, (word,))]))
