"""The order in which `torch.ops` must try a library's overloads."""

from schemac import ir


def in_overload_order(library: ir.Library) -> list[ir.Operator]:
    """Returns all operators, with those of one name in the order in which the Python function tries them."""
    overloads = [overload for function in library.python_functions for overload in function.overloads]
    bound = [operator for overload in overloads for operator in (overload.operator, overload.out) if operator]
    return list({operator.name: operator for operator in (*bound, *library.operators)}.values())
