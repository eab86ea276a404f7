"""What a library's Python modules and the stubs must spell alike."""

from schemac import ir
from schemac.ir.defaults import DTYPE_CONSTANTS


def python_default(argument: ir.Argument, torch: str = "torch") -> str | None:
    """`torch` is the name under which that module is imported."""
    if argument.default is None:
        return None
    value, type_ = argument.default.value, argument.type
    if isinstance(type_, ir.ListType) and value is not None and not isinstance(value, tuple):
        value = (value,) * (type_.size or 0)
    if isinstance(value, tuple):
        return f"({', '.join(_literal(each, torch) for each in value)}{',' * (len(value) == 1)})"
    return _literal(value, torch)


def _literal(value: object, torch: str) -> str:
    if not isinstance(value, ir.Constant):
        return ascii(value)
    if value.type_name == "int":
        return "1"  # at::Reduction::Mean
    return f"{torch}.{'cfloat' if DTYPE_CONSTANTS.get(value.name) == 'ComplexFloat' else value.name}"


def result_class_name(function: ir.PythonFunction, overload: ir.Overload) -> str:
    """A library's named tuple is named after the function, unless an earlier overload has other returns."""
    schema = overload.operator.schema
    first = next((each.operator.schema for each in function.overloads if each.operator.schema.field_names), schema)
    if first.returns == schema.returns:
        return f"{function.name}_result"
    return f"{function.name}_{schema.name.overload or 'default'}_result"
