"""The table of the steps that are not functions of single elements: they concern rows, shapes or dtypes."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from schemac import ir

# How many values a step has: one for the call, for each row, or for each element; or as many as its operands have.
Extent = Literal["call", "row", "element", "operands"]
END = 2**63 - 1  # the `stop` of a slice that runs to the end of the row


class Structure(NamedTuple):
    """One row of the table. The step reads the elements of its first `reads` operands, and only measures the rest."""

    extent: Extent
    reads: int
    is_condition: bool = False


REDUCTIONS = frozenset({"sum", "amax", "amin", "only", "gather"})
JOINS = frozenset({"cat", "interleave"})

STRUCTURES: Mapping[str, Structure] = MappingProxyType(
    {
        # Facts about a call.
        "present": Structure("call", 0, is_condition=True),  # whether the optional argument `text` was given
        "width": Structure("call", 0),  # (x): x.shape[-1]; if `text` is set, that is 1 for a 0-d tensor
        "rank": Structure("call", 0),  # (x): x.dim()
        "is_floating": Structure("call", 0, is_condition=True),  # (x): whether its dtype is a floating one
        "limit": Structure("call", 0),  # (x): the `eps`, `max`, `min` or `tiny` of its dtype, as `text` says
        # (x, condition): x. The call raises the message `text` unless the uniform condition holds.
        "require": Structure("operands", 1),
        # (condition, x, y): `x if condition else y`, for a uniform condition. The other branch need not be valid.
        "choose": Structure("operands", 3),
        # Dtypes. A cast rounds its value, unless that already has the dtype.
        "cast": Structure("operands", 1),  # (x): x as the at::ScalarType `text`; a number takes Long or Double
        "cast_like": Structure("operands", 1),  # (x, like): x.to(like.dtype)
        "assign": Structure("operands", 1),  # (x, like): empty_like(like).copy_(x), for a tensor or a number x
        # Reductions of a row, all of which keep the last dimension.
        "sum": Structure("row", 1),
        "amax": Structure("row", 1),  # if `text` is set, it is -inf for a row without columns, and not an error
        "amin": Structure("row", 1),
        "only": Structure("row", 1),  # the one element of a row of one column
        "gather": Structure("row", 2),  # (x, index): x.gather(-1, index), for one index in each row
        # The last dimension of values per row.
        "squeeze": Structure("row", 1),
        "unsqueeze": Structure("row", 1),
        "as_column": Structure("element", 1),  # a value per row, as a row of one column
        # Ranges of columns.
        "slice": Structure("element", 1),  # (x, start, stop): x[..., start:stop:text], for uniform bounds
        "cat": Structure("element", 2),  # (x, y): cat((x, y), -1)
        "interleave": Structure("element", 2),  # (x, y): stack((x, y), -1).flatten(-2)
        # Only derivatives use these.
        "expand": Structure("element", 1),  # (x, like): a value per row, in each column of `like`
        "fit": Structure("operands", 1),  # (x, like): x summed to the shape of `like`, which kernels put off
        "is_column": Structure("element", 1, is_condition=True),  # (index, like): true in one column of `like`
        "part": Structure("element", 1),  # (x, join): the columns of x that came from the join's operand `text`
        "spread": Structure("element", 1),  # (x, slice): x in the columns of the slice, and 0 in all others
        "overlay": Structure("element", 2),  # (x, y): the sum of two spreads
    }
)


def read_operands(step: ir.Step) -> tuple[int, ...]:
    """Returns the operands whose values a step reads, without those of which it needs only the shape or the dtype."""
    structure = STRUCTURES.get(step.function)
    return step.operands[: structure.reads] if structure else step.operands


def steps_read_by(formula: ir.Formula, roots: Iterable[int]) -> set[int]:
    """Returns the steps `roots`, with all steps whose values they are computed from."""
    reached = set(roots)
    for index in reversed(range(len(formula.steps))):
        reached.update(read_operands(formula.steps[index]) if index in reached else ())
    return reached


def shaping_steps(formula: ir.Formula) -> set[int]:
    """Returns the uniform steps on which shapes may depend. Tracing must know their values, and no others."""
    roots = [step.operands[0] for step in formula.steps if step.function == "choose"]
    roots += [bound for step in formula.steps if step.function in ("slice", "require") for bound in step.operands[1:]]
    return steps_read_by(formula, roots)
