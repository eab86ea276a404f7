"""The functions that the dispatcher calls, and what all of them are spelled with."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from schemac import ir
from schemac.context import Context
from schemac.emit.cpp_code import KEY_SET, function, joined, ops_struct
from schemac.lowering.names import cpp_parameter


class Wrapper(NamedTuple):
    key: str
    target: str  # a function's name, or one of PyTorch's boxed fallbacks
    definition: str = ""
    header: str = ""  # beyond those that every library includes


class Wrappers:
    """Spells the wrappers of one operator. Their own variables start with `schemac_`."""

    def __init__(self, operator: ir.Operator, library: ir.Library, context: Context) -> None:
        self.operator = operator
        self.library = library
        self.conventions = context.conventions
        self.signature = self.conventions.dispatcher.signature(operator)
        self.label = f'"{operator.qualified_name}"'
        self.names = [each.name for each in self.signature.parameters]
        self.struct = ops_struct(operator)
        self.context = context

    @property
    def group(self) -> ir.Group:
        """The operator's variants. Only a strategy that needs them asks, and then the operator has some."""
        group = self.library.group_of(self.operator)
        assert group is not None
        return group

    def define(self, key: str, lines: Sequence[str], *, redispatches: bool = False, header: str = "") -> Wrapper:
        name = wrapper_name(self.operator, key)
        parameters = joined(KEY_SET, self.signature.definition) if redispatches else self.signature.definition
        definition = function(f"{self.signature.returns} {name}({parameters})", lines)
        return Wrapper(key, f"&{name}", definition, header)

    def redispatch(self, keys: str) -> str:
        return f"{self.struct}::redispatch({', '.join([keys, *self.names])})"


def wrapper_name(operator: ir.Operator, key: str) -> str:
    return f"{operator.name.identifier}_on_{key}"


def tensors_in(arguments: Iterable[ir.Argument]) -> str:
    names = [cpp_parameter(each.name) for each in arguments if each.type.holds_tensors]
    return f"schemac::tensors_in({', '.join(names)})"
