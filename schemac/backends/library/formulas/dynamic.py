"""The schemas of a library's dynamic operators, which schemac/formulas/dynamic.py explains."""

from typing import NamedTuple

from schemac import ir
from schemac.backends.library.formulas import is_runtimes, owner_of
from schemac.formulas.dynamic import dynamic_name, dynamic_numbers
from schemac.lowering.names import free_name


class Dynamic(NamedTuple):
    """The dynamic form of one operator. It has the same kernels."""

    schema: ir.Schema
    numbers: list[int]  # the positions, among the formula's own arguments, of the numbers that are tensors here


def dynamic_operators(library: ir.Library) -> dict[ir.OperatorName, Dynamic]:
    """Returns the dynamic form of each operator that has one.

    A formula has none if the user gives it a kernel of their own, as that takes numbers.
    """
    families: dict[ir.OperatorName, list[ir.Operator]] = {}
    for operator in filter(library.computes_formula, library.operators):
        families.setdefault(owner_of(operator, library).name, []).append(operator)
    found: dict[ir.OperatorName, Dynamic] = {}
    for family in families.values():
        owner = owner_of(family[0], library)
        rows = [row for operator in family for row in library.registrations_of(operator)]
        if (numbers := dynamic_numbers(owner)) and all(_is_generated(row, library) for row in rows):
            found |= {member.name: Dynamic(_schema(member, owner, numbers), numbers) for member in family}
    return found


def _is_generated(row: ir.Registration, library: ir.Library) -> bool:
    return is_runtimes(row, library) and (row.kernel is None or row.kernel.is_implied)


def _schema(operator: ir.Operator, owner: ir.Operator, numbers: list[int]) -> ir.Schema:
    """Returns the schema with tensors for `numbers`, and with the mask of outcomes after the formula's arguments."""
    schema, first = operator.schema, len(owner.schema.returns) if operator.is_backward else 0
    arguments = [ir.Argument(own.name, own.annotated_type) for own in schema.inputs]
    for place in numbers:
        own = arguments[first + place]
        is_optional = isinstance(own.type, ir.OptionalType)
        arguments[first + place] = ir.Argument(own.name, ir.OptionalType(ir.TENSOR) if is_optional else ir.TENSOR)
    outcomes = ir.Argument(free_name("outcomes", [own.name for own in schema.arguments]), ir.NamedType("int"))
    arguments.insert(first + len(owner.schema.inputs), outcomes)
    return ir.Schema(dynamic_name(schema.name), tuple(arguments), schema.outs, schema.returns)
