"""Schema types and defaults as type checkers spell them.

A parameter takes a type when PyTorch's argument parser takes some value of it. So an `int` is anything with
`__index__`: a NumPy integer, a SymInt or a 0-d tensor.
"""

from schemac import ir
from schemac.ir.defaults import DTYPE_CONSTANTS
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
_CONSTANTS = {"Mean": "1", "strided": "torch.strided", "contiguous_format": "torch.contiguous_format"}


def hint(table: TypeTable, type_: ir.Type) -> str:
    try:
        return table.spell(type_)
    except UnsupportedType:
        return ANY


def python_default(argument: ir.Argument) -> str | None:
    if argument.default is None:
        return None
    value = argument.default.value
    if isinstance(value, tuple):
        return f"({', '.join(_literal(each, argument) for each in value)}{',' * (len(value) == 1)})"
    is_repeated = isinstance(argument.type, ir.ListType) and argument.leaf not in ("int", "SymInt")
    return "..." if is_repeated else _literal(value, argument)


def _literal(value: object, argument: ir.Argument) -> str:
    if isinstance(value, ir.Constant):
        is_dtype = value.name in DTYPE_CONSTANTS
        return f"torch.{'cfloat' if value.name == 'complex' else value.name}" if is_dtype else _CONSTANTS[value.name]
    return "..." if type(value) is int and argument.leaf in ("ScalarType", "Layout", "MemoryFormat") else ascii(value)
