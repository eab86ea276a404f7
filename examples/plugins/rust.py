"""A backend for another language: a Rust trait with a method for each operator.

schemac compile ops.yaml -b rust:Rust -o build
"""

from schemac import File
from schemac.lowering import TypeTable, UnsupportedType

VALUES = {"int": "i64", "SymInt": "i64", "float": "f64", "bool": "bool", "Scalar": "f64"}
ARGUMENTS = TypeTable(
    VALUES
    | {"Tensor": "&Self::Tensor", "Tensor!": "&mut Self::Tensor", "str": "&str", "T?": "Option<{T}>", "T[]": "&[{T}]"}
)
RETURNS = TypeTable(VALUES | {"Tensor": "Self::Tensor", "T[]": "Vec<{T}>"})


class Rust:
    name = "rust"

    def emit(self, library, context):
        methods = []
        for operator in library.operators:
            try:
                methods.append(method(operator))
            except UnsupportedType as error:
                context.report(operator, "no-rust-type", f"Rust has no type for `{error.type}`", severity="warning")
        yield File("lib.rs", f"// {context.banner}\npub trait Operators {{\n    type Tensor;\n{''.join(methods)}}}\n")


def method(operator):
    """Names get a suffix, so that none is a keyword. What a call writes to is not also returned."""
    schema = operator.schema
    parameters = [f"{each.name}_: {ARGUMENTS.spell(each.type, each.is_mutable)}" for each in schema.arguments]
    results = [RETURNS.spell(each.type) for each in schema.returns if not each.is_mutable]
    result = results[0] if len(results) == 1 else f"({', '.join(results)})"
    return f"    fn r#{operator.name.identifier}({', '.join(parameters)}) -> {result};\n"
