"""The public C++ functions of an operator, and the dispatch keys that serve it."""

from typing import NamedTuple

from schemac import ir
from schemac.ir.operator import COMPOSITE_KEYS, EXPLICIT_NON_FUNCTIONAL
from schemac.lowering.conventions import Conventions, Signature


class ApiFunction(NamedTuple):
    name: str  # `sum_symint_outf`
    plain_name: str  # `sum_outf`
    is_symint: bool
    signature: Signature


def api_functions(operator: ir.Operator, conventions: Conventions) -> list[ApiFunction]:
    """One to four: with plain integers and with SymInt, and each in its friendly and its faithful form."""
    schema = operator.schema
    functions = []
    for symint in (False, True) if schema.takes("SymInt") else (False,):
        for faithful in (False, True) if schema.outs or operator.tensor_options else (False,):
            suffix = ("_outf" if faithful else "_out") if schema.outs else ""
            signature = conventions.api(symint=symint, faithful=faithful).signature(operator)
            name = schema.name.name
            functions.append(ApiFunction(name + "_symint" * symint + suffix, name + suffix, symint, signature))
    return functions


def registered_keys(operator: ir.Operator, group: ir.Group | None) -> frozenset[str]:
    """The keys under which generated code registers a kernel: those written, and those that follow."""
    if operator.manual_kernel_registration:
        return frozenset()
    schema = operator.schema
    if group and group.is_structured:
        derived = [kernel.key for kernel in group.lead.kernels if kernel.is_structured]
        # Meta runs `meta` alone, and other backends get the remaining variants from their out kernel.
        return operator.keys.union(derived, ["Meta"], [] if operator is group.lead else [EXPLICIT_NON_FUNCTIONAL])
    if schema.name.is_inplace and len(schema.returns) == 1 and operator.keys.isdisjoint(COMPOSITE_KEYS):
        return operator.keys | {"Meta"}  # on Meta, such an operator just returns `self`
    return operator.keys
