"""A formula of a loaded library, and the ways to call it."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from schemac import ir
from schemac.build.verify.cases import Case

_DTYPES = {"Float": torch.float32, "Double": torch.float64, "Half": torch.float16, "BFloat16": torch.bfloat16}


class Subject(NamedTuple):
    """The operators that were built for a formula, and the `formula` that they must agree with."""

    group: ir.Group
    formula: ir.Formula
    dtypes: tuple[torch.dtype, ...]
    function: Callable[..., Any]  # what a user calls

    @classmethod
    def of(cls, group: ir.Group, library: ir.Library, module: ModuleType) -> "Subject":
        operator, ufunc = group.functional, library.ufunc_of(group)
        assert operator.formula is not None
        assert ufunc is not None
        built = {loop.dtype for loop in ufunc.loops}
        # The Python function of an overloaded name might choose another overload.
        is_overloaded = sum(other.name.name == operator.name.name for other in library.operators) > len(
            [variant for variant in group.operators if variant.name.name == operator.name.name]
        )
        function = None if is_overloaded else getattr(module, operator.name.name, None)
        dtypes = tuple(dtype for name, dtype in _DTYPES.items() if name in built)
        return cls(group, operator.formula, dtypes, function or registered(operator))

    @property
    def schema(self) -> ir.Schema:
        return self.group.functional.schema

    def call(self, tensors: Mapping[str, Tensor], numbers: Mapping[str, float]) -> list[Tensor]:
        """Calls the functional variant as a user does, and returns its results."""
        positional, keywords = _split(self.schema, [{**tensors, **numbers}[name] for name in self._names])
        return as_list(self.function(*positional, **keywords))

    def arguments(self, variant: ir.Operator, case: Case) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns positional and keyword arguments for a variant, with new tensors for those that it writes to."""
        given = {**case.tensors, **case.numbers}
        values: list[Any] = [given[name] for name in self._names]
        for place, argument in enumerate(variant.schema.inputs):
            if argument.is_mutable:
                values[place] = values[place].clone()
        outs = [torch.full_like(case.grads[0], torch.nan) for _ in variant.schema.outs]
        return _split(variant.schema, values + outs)

    @property
    def _names(self) -> list[str]:
        return [argument.name for argument in self.schema.inputs]


def registered(operator: ir.Operator) -> Any:
    """Returns an operator's overload in `torch.ops`."""
    packet = getattr(getattr(torch.ops, operator.namespace), operator.name.name)
    return getattr(packet, operator.name.overload or "default")


def as_list(returned: Tensor | tuple[Tensor, ...]) -> list[Tensor]:
    return [returned] if isinstance(returned, Tensor) else list(returned)


def _split(schema: ir.Schema, values: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Splits the values of a schema's inputs and outs into positional and keyword arguments."""
    count = len(schema.positional)
    names = [argument.name for argument in (*schema.inputs, *schema.outs)]
    return tuple(values[:count]), dict(zip(names[count:], values[count:], strict=True))
