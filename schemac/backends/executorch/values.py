"""Converts the runtime's EValues to a kernel's arguments, and its results back.

In the type tables here, `@` stands for the pointer to the EValue.
"""

from schemac import ir
from schemac.lowering import cpp_types, executorch
from schemac.lowering.tables import TypeTable, UnsupportedType

_GETTERS = {
    "Tensor": "Tensor",
    "Scalar": "Scalar",
    "int": "Int",
    "SymInt": "Int",
    "float": "Double",
    "bool": "Bool",
    "str": "String",
    "ScalarType": "ScalarType",
    "MemoryFormat": "MemoryFormat",
    "Tensor[]": "TensorList",
    "Tensor?[]": "ListOptionalTensor",
    "int[]": "IntList",
    "SymInt[]": "IntList",
    "float[]": "DoubleList",
    "bool[]": "BoolList",
}
_ROWS = {name: f"@->to{getter}()" for name, getter in _GETTERS.items()} | {"T?": "@->toOptional<{E}>()"}
_OWN = TypeTable(_ROWS, executorch.ARGUMENTS)
_ATEN = TypeTable(
    _ROWS
    | {
        "Layout": "@->toLayout()",
        "Device": "@->toDevice()",
        "bool[N]": "to_array<{size}>(@->toBoolList())",
        "Tensor?[]": "c10::List<std::optional<at::Tensor>>(@->toListOptionalTensor())",
    },
    cpp_types.ARGUMENTS.layer(cpp_types.WITHOUT_SYMINT),
)
_RESULTS = dict.fromkeys(("Tensor", "Scalar", "int", "float", "bool"), "{}") | {
    "SymInt": "{}",
    "ScalarType": "static_cast<int64_t>({})",
    "MemoryFormat": "static_cast<int64_t>({})",
}


def check_passable(schema: ir.Schema, aten_mode: bool) -> None:
    """Raises UnsupportedType if an argument or a result of the schema cannot be passed as an EValue."""
    for argument in schema.arguments:
        inner = argument.type.element if isinstance(argument.type, ir.OptionalType) else argument.type
        unboxed(inner, 0, aten_mode)
        if inner is not argument.type and inner.text == "Tensor?[]":
            raise UnsupportedType(argument.type)
    for result in schema.returns:
        is_listed = len(schema.returns) > 1
        if result.type.text not in (["Tensor"] if is_listed else [*_RESULTS, "Tensor[]"]):
            raise UnsupportedType(result.type)


def unboxed(type_: ir.Type, index: int, aten_mode: bool) -> str:
    """Returns the C++ expression that reads the value at `index` of the stack as an argument of this type."""
    return (_ATEN if aten_mode else _OWN).spell(type_).replace("@", f"stack[{index}]")


def stored(schema: ir.Schema, call: str, aten_mode: bool) -> str:
    """Returns the statement that makes `call` and stores its results on the stack.

    An out variant needs no store, since it has written to tensors that the program already holds.
    """
    slot = f"*stack[{len(schema.arguments)}]"
    if schema.outs:
        return f"{call};"
    if len(schema.returns) > 1 or isinstance(schema.returns[0].type, ir.ListType):
        return f"copy_results(context, {slot}, {call});"
    leaf = schema.returns[0].leaf
    value = f"{call}.expect_int()" if aten_mode and leaf == "SymInt" else _RESULTS[leaf].format(call)
    return f"{slot} = EValue({value});"
