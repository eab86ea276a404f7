"""Upgrades JSON of version 1, in which a formula was a kind of ufunc with an operator for each of its gradients."""

from typing import Any

from attrs import evolve

from schemac import ir
from schemac.passes.formulas.backwards import with_backward


def upgraded(library: ir.Library, fields: dict[str, Any]) -> tuple[ir.Library, dict[str, Any]]:
    """Returns a library that has only its operators yet, and the fields that name them, as version 2 has both."""
    ufuncs = {ufunc["group"]["functional"]: ufunc for ufunc in fields.get("ufuncs", ())}
    kept, gradients, dropped = [], [], set()
    for operator in library.operators:
        ufunc = ufuncs.pop(operator.qualified_name) if operator.formula else {}
        if operator.is_internal:
            dropped.add(operator.qualified_name)
        elif operator.formula:
            dtypes = tuple([loops["dtype"] for loops in ufunc["loops"]])
            plain = evolve(operator, ufunc_loops=(), structured_inherits=None, dtypes=dtypes)
            forward, *backward = with_backward(plain, evolve(operator.formula, backwards=()))
            kept.append(forward)
            gradients += backward
        else:
            kept.append(operator)
    groups = [group for group in fields.get("groups", ()) if group["functional"] not in dropped]
    return evolve(library, operators=(*kept, *gradients)), fields | {"groups": groups, "ufuncs": [*ufuncs.values()]}
