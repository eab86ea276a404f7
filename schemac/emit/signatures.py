"""The check that an operator can be given a typed C++ signature, which every C++ backend makes first."""

from schemac import ir
from schemac.context import Context
from schemac.lowering.tables import UnsupportedType


def has_cpp_signature(operator: ir.Operator, context: Context) -> bool:
    """Whether all of the operator's types have a C++ spelling. If one has none, that is reported."""
    conventions = context.conventions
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
