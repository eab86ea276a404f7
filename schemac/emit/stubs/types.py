"""The type hints for schema types.

A parameter's hint allows a Python type if PyTorch's argument parser takes some value of it. So an `int` is anything
with `__index__`: a NumPy integer, a SymInt or a 0-d tensor.
"""

from schemac import ir
from schemac.lowering.tables import TypeTable, UnsupportedType

# Operators and methods are called `int`, `complex` or `max`, so stubs reach the built-ins through aliases.
PRELUDE = """\
import builtins as _builtins
import typing as _typing
from collections.abc import Sequence as _Sequence
from typing import overload

import torch
from torch import Tensor

_Int: _typing.TypeAlias = _typing.SupportsIndex
_Float: _typing.TypeAlias = _typing.SupportsFloat
_Bool: _typing.TypeAlias = _builtins.bool | torch.SymBool
_Scalar: _typing.TypeAlias = _builtins.complex | _typing.SupportsFloat | _typing.SupportsComplex | torch.SymBool
_Str: _typing.TypeAlias = _builtins.str | _builtins.bytes
_DType: _typing.TypeAlias = torch.dtype | _builtins.type[_builtins.complex]
_Device: _typing.TypeAlias = torch.device | _builtins.str | _builtins.int | torch.SymInt
"""
ANY = "_typing.Any"

_SHARED = {
    "Tensor": "Tensor",
    "Layout": "torch.layout",
    "MemoryFormat": "torch.memory_format",
    "QScheme": "torch.qscheme",
    "Generator": "torch.Generator",
    "Stream": "torch.Stream",
    "None": "None",
    "NoneType": "None",
    "Class": "torch.ScriptObject",
    "T?": "{T} | None",
    "Dict": "_builtins.dict[{T}]",
    "Tuple": "tuple[{T}]",
    "()": "tuple[()]",
}
ARGUMENTS = TypeTable(
    _SHARED
    | dict.fromkeys(("int", "SymInt", "DeviceIndex"), "_Int")
    | dict.fromkeys(("int[N]", "SymInt[N]"), "_Int | _Sequence[_Int]")
    | dict.fromkeys(("bool", "SymBool"), "_Bool")
    | dict.fromkeys(("Scalar", "complex"), "_Scalar")
    | {
        "float": "_Float",
        "str": "_Str",
        "Dimname": "_builtins.str | None",
        "ScalarType": "_DType",
        "Device": "_Device",
        "Storage": "torch.UntypedStorage | torch.TypedStorage",
        "T[]": "_Sequence[{T}]",
    },
    separator=", ",
)
RETURNS = TypeTable(
    _SHARED
    | {name: f"_builtins.{name}" for name in ("int", "float", "complex", "bool", "str")}
    | {
        "DeviceIndex": "_builtins.int",
        "SymInt": "_builtins.int | torch.SymInt",
        "SymBool": "_Bool",
        "Scalar": "_builtins.int | _builtins.float | _builtins.complex",
        "ScalarType": "torch.dtype",
        "Device": "torch.device",
        "Storage": "torch.UntypedStorage",
        "T[]": "tuple[{T}, ...]",
    },
    separator=", ",
)


# Through torch.ops, a list comes back as a list, and an enum is an integer.
DISPATCHER_ARGUMENTS = ARGUMENTS.layer(
    {
        "ScalarType": "torch.dtype | _builtins.int",
        "Layout": "torch.layout | _builtins.int",
        "MemoryFormat": "torch.memory_format | _builtins.int",
    }
)
DISPATCHER_RETURNS = RETURNS.layer(
    {"T[]": "list[{T}]"} | dict.fromkeys(("ScalarType", "Layout", "MemoryFormat", "QScheme"), "_builtins.int")
)


def hint(table: TypeTable, type_: ir.Type) -> str:
    """Returns the hint for a schema type, or `Any` if the table has no row for it."""
    try:
        return table.spell(type_)
    except UnsupportedType:
        return ANY
