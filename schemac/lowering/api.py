"""The public C++ functions of an operator."""

from typing import NamedTuple

from schemac import ir
from schemac.context import Context
from schemac.lowering.conventions import Conventions, Signature
from schemac.lowering.tables import UnsupportedType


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


def has_cpp_signature(operator: ir.Operator, conventions: Conventions, context: Context) -> bool:
    """Reports why not."""
    if operator.schema.is_vararg or operator.schema.is_varret:
        context.report(operator, "no-cpp-type", "C++ has no typed signature for `...`")
        return False
    try:
        conventions.dispatcher.parameters(operator.schema.arguments)
        conventions.dispatcher.return_type(operator.schema.returns)
        for line in operator.precomputed:
            conventions.structured.parameters(line.values)
    except UnsupportedType as error:
        hint = "a profile can give it a row under `cpp_types` or `cpp_return_types`"
        hint = "for no result, write `-> ()`" if error.type.text == "None" else hint
        context.report(operator, "no-cpp-type", f"no C++ type is known for `{error.type}`", hint=hint)
        return False
    return True


def has_generated_autograd(operator: ir.Operator) -> bool:
    """Whether a library's registration gives it an Autograd kernel, which is idle unless a gradient is wanted."""
    return not (operator.is_implicit or operator.manual_kernel_registration or "Autograd" in operator.keys)
