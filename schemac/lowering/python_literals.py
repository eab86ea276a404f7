"""Default values and the names of result classes in Python, which generated modules and stubs must spell alike."""

from schemac import ir
from schemac.ir.defaults import DTYPE_CONSTANTS


def python_default(argument: ir.Argument, torch: str = "torch") -> str | None:
    """Returns an argument's default as a Python expression, or None if it has no default.

    `torch` is the name under which the generated code imports PyTorch.
    """
    if argument.default is None:
        return None
    value, type_ = argument.default.value, argument.type
    if isinstance(type_, ir.ListType) and value is not None and not isinstance(value, tuple):
        value = (value,) * (type_.size or 0)
    if isinstance(value, tuple):
        items = ", ".join(_literal(item, torch) for item in value)
        return f"({items},)" if len(value) == 1 else f"({items})"
    return _literal(value, torch)


def _literal(value: object, torch: str) -> str:
    if not isinstance(value, ir.Constant):
        return ascii(value)
    if value.type_name == "int":
        return "1"  # at::Reduction::Mean
    return f"{torch}.{'cfloat' if DTYPE_CONSTANTS.get(value.name) == 'ComplexFloat' else value.name}"


def result_class_name(function: ir.PythonFunction, overload: ir.Overload) -> str:
    """Returns the name of the named tuple that an overload of a library's function returns.

    It is `f_result` for a function `f`. If the first overload that returns a named tuple has other returns, the
    overload name is added, as in `f_dim_result`.
    """
    schema = overload.operator.schema
    first = next((other.operator.schema for other in function.overloads if other.operator.schema.field_names), schema)
    if first.returns == schema.returns:
        return f"{function.name}_result"
    return f"{function.name}_{schema.name.overload or 'default'}_result"
