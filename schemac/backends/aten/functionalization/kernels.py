"""What the kernels of writes and of views have in common."""

from schemac import ir
from schemac.emit.cpp_code import KEY_SET, function, joined, names_of, ops_struct, tensor_names
from schemac.lowering.conventions import Signature


def kernel_name(operator: ir.Operator) -> str:
    return "_".join(filter(None, (operator.schema.cpp_name, operator.name.overload)))


def define(operator: ir.Operator, signature: Signature, lines: list[str]) -> str:
    parameters = joined(KEY_SET, signature.definition)
    return function(f"{signature.returns} {kernel_name(operator)}({parameters})", lines)


def unwrapping(operator: ir.Operator, unwrap: str) -> tuple[list[str], dict[str, str]]:
    """Lines that take each tensor out of its wrapper, and the variable for each. Their order shows in a trace."""
    variables = {name: f"schemac_{name}_inner" for name in tensor_names(operator.schema.arguments)}
    return [f"auto {variable} = {unwrap}({name});" for name, variable in variables.items()], variables


def arguments_with(operator: ir.Operator, variables: dict[str, str]) -> str:
    return ", ".join([variables.get(name, name) for name in names_of(operator.schema.arguments)])


def call_below(operator: ir.Operator, arguments: str) -> str:
    return f"schemac::below({joined(f'&{ops_struct(operator)}::call', arguments)})"


def call_on_meta(operator: ir.Operator) -> str:
    metas = {name: f"functionalization::to_meta({name})" for name in tensor_names(operator.schema.arguments)}
    return f"schemac::on_meta(&{ops_struct(operator)}::call, {arguments_with(operator, metas)})"
