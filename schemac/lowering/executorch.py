"""ExecuTorch's C++ convention, and the keys by which its runtime picks a kernel."""

from collections.abc import Iterable

from schemac import ir
from schemac.lowering.conventions import Convention
from schemac.lowering.tables import TypeTable

_TENSOR, _SCALAR = "torch::executor::Tensor", "torch::executor::Scalar"
_VALUES = {
    "int": "int64_t",
    "SymInt": "int64_t",
    "float": "double",
    "bool": "bool",
    "str": "std::string_view",
    "ScalarType": "torch::executor::ScalarType",
    "MemoryFormat": "torch::executor::MemoryFormat",
}
# A program has lists of these types and of no others.
_LISTS = {f"{name}[]": "torch::executor::ArrayRef<{T}>" for name in ("int", "SymInt", "float", "bool", "Tensor?")}
ARGUMENTS = TypeTable(
    _VALUES
    | _LISTS
    | {
        "Tensor": f"const {_TENSOR} &",
        "Tensor!": f"{_TENSOR} &",
        "Tensor?": f"const std::optional<{_TENSOR}> &",
        "Tensor[]": "torch::executor::TensorList",
        "Scalar": f"const {_SCALAR} &",
        "Scalar?": f"const std::optional<{_SCALAR}> &",
        "T?": "std::optional<{T}>",
    }
)
RETURNS = TypeTable(
    _VALUES | {"Tensor": _TENSOR, "Tensor!": f"{_TENSOR} &", "Tensor[]": f"::std::vector<{_TENSOR}>", "Scalar": _SCALAR}
)


def executorch_convention() -> Convention:
    """Returns the calling convention of ExecuTorch's kernels.

    Arguments keep the schema's order and have no defaults, since a program passes them all.
    """
    return Convention(types=ARGUMENTS, returns=RETURNS, const_rows={"Tensor!": f"const {_TENSOR} &"})


def keyed_values(schema: ir.Schema) -> list[tuple[str, ir.Type]]:
    """Returns the name and type of each value of a call that holds tensors: the arguments, and one for all results.

    The runtime makes its kernel key from those that are a tensor when the call is made. A result has the name of the
    argument that it returns, or else its own, or `result`. Several results count as one list without a name.
    """
    values = [(argument.name, argument.type) for argument in schema.arguments if argument.leaf == "Tensor"]
    results = schema.outs or schema.returns
    if len(results) > 1 or any(isinstance(result.type, ir.ListType) for result in results):
        return [*values, ("", ir.ListType(ir.TENSOR))]
    for result in [result for result in results if result.leaf == "Tensor"]:
        source = next(filter(result.aliases, schema.outs + schema.written), result)
        values.append((source.name or "result", result.type))
    return values


def kernel_key(layouts: Iterable[ir.TensorLayout]) -> str:
    """Returns the key of a kernel for tensors of these dtypes and dim orders, such as `v1/6;0,1|6;0,1`."""
    return "v1/" + "|".join(map(str, layouts))
