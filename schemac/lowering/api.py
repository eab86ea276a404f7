"""The public C++ functions of an operator."""

from typing import NamedTuple

from schemac import ir
from schemac.lowering.conventions import Conventions, Signature


class ApiFunction(NamedTuple):
    name: str  # `sum_symint_outf`
    plain_name: str  # `sum_outf`
    is_symint: bool
    signature: Signature


def api_functions(operator: ir.Operator, conventions: Conventions) -> list[ApiFunction]:
    """One to four: with plain integers and with SymInt, and each in its friendly and its faithful form."""
    schema = operator.schema
    functions: list[ApiFunction] = []
    for symint in (False, True) if schema.takes("SymInt") else (False,):
        for faithful in (False, True) if schema.outs or operator.tensor_options else (False,):
            suffix = ("_outf" if faithful else "_out") if schema.outs else ""
            signature = conventions.api(symint=symint, faithful=faithful).signature(operator)
            if symint and signature.types == functions[faithful].signature.types:
                continue  # a SymInt inside a nested list is one in both forms
            name = schema.name.name
            functions.append(ApiFunction(name + "_symint" * symint + suffix, name + suffix, symint, signature))
    return functions
