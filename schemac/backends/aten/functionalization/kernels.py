"""The C++ fragments that the Functionalize kernels of mutations and of views share."""

from schemac import ir
from schemac.emit.cpp_code import KEY_SET, function, joined, names_of, ops_struct, tensor_names
from schemac.lowering.conventions import Signature


def kernel_name(operator: ir.Operator) -> str:
    return "_".join(filter(None, (operator.schema.cpp_name, operator.name.overload)))


def define(operator: ir.Operator, signature: Signature, lines: list[str]) -> str:
    """Returns the definition of an operator's Functionalize kernel, whose body is `lines`."""
    parameters = joined(KEY_SET, signature.definition)
    return function(f"{signature.returns} {kernel_name(operator)}({parameters})", lines)


def unwrapping(operator: ir.Operator, unwrap: str) -> tuple[list[str], dict[str, str]]:
    """Returns the lines that take each tensor out of its functional wrapper, and each result's variable by argument.

    `unwrap` names the C++ function that does it. The order of the lines shows in a traced graph.
    """
    variables = {name: f"schemac_{name}_inner" for name in tensor_names(operator.schema.arguments)}
    return [f"auto {variable} = {unwrap}({name});" for name, variable in variables.items()], variables


def arguments_with(operator: ir.Operator, variables: dict[str, str]) -> str:
    """Returns the argument list of a call, in which `variables` replace the arguments that they are keyed by."""
    return ", ".join([variables.get(name, name) for name in names_of(operator.schema.arguments)])


def call_below(operator: ir.Operator, arguments: str) -> str:
    """Returns a call of the operator that skips the Functionalize key."""
    return f"schemac::below({joined(f'&{ops_struct(operator)}::call', arguments)})"


def call_on_meta(operator: ir.Operator) -> str:
    """Returns a call of the operator on meta tensors, which computes only shapes and strides."""
    metas = {name: f"functionalization::to_meta({name})" for name in tensor_names(operator.schema.arguments)}
    return f"schemac::on_meta(&{ops_struct(operator)}::call, {arguments_with(operator, metas)})"
