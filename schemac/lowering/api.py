"""The public C++ functions of an operator."""

from typing import NamedTuple

from schemac import ir
from schemac.lowering.conventions import Conventions, Signature


class ApiFunction(NamedTuple):
    """One public C++ function of an operator."""

    name: str  # `sum_symint_outf`
    plain_name: str  # `sum_outf`
    is_symint: bool
    signature: Signature


def api_functions(operator: ir.Operator, conventions: Conventions) -> list[ApiFunction]:
    """Returns an operator's public C++ functions, of which there are one to four.

    An operator that takes SymInt has functions with plain integers and with SymInt. One with out arguments or tensor
    options has each in a friendly and a faithful form, which `Conventions.api` describes.
    """
    schema = operator.schema
    functions: list[ApiFunction] = []
    for symint in (False, True) if schema.takes("SymInt") else (False,):
        for faithful in (False, True) if schema.outs or operator.tensor_options else (False,):
            out_suffix = "_outf" if faithful else "_out"
            suffix = out_suffix if schema.outs else ""
            signature = conventions.api(symint=symint, faithful=faithful).signature(operator)
            if symint and signature.types == functions[faithful].signature.types:
                continue  # a SymInt inside a nested list stays a SymInt in both forms, so they are the same
            plain_name = schema.name.name + suffix
            name = f"{schema.name.name}_symint{suffix}" if symint else plain_name
            functions.append(ApiFunction(name, plain_name, symint, signature))
    return functions
