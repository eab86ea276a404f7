"""A formula of a loaded library, and the ways to call it."""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from schemac import ir
from schemac.build.verify.cases import Case, Inputs
from schemac.profiles import Profile

_DTYPES = {"Float": torch.float32, "Double": torch.float64, "Half": torch.float16, "BFloat16": torch.bfloat16}


class Subject(NamedTuple):
    """The operators that were built for a formula, and the `formula` that they must agree with."""

    operator: ir.Operator
    variants: tuple[ir.Operator, ...]  # in place, and with `out`
    formula: ir.Formula
    dtypes: tuple[torch.dtype, ...]
    function: Callable[..., Any]  # what a user calls
    inputs: Inputs

    @classmethod
    def of(cls, operator: ir.Operator, library: ir.Library, module: ModuleType, profile: Profile) -> "Subject":
        assert operator.formula is not None
        group = library.group_of(operator)
        members = group.operators if group and group.functional is operator else (operator,)
        built = {dtype for word in operator.dtypes for dtype in profile.dtype_classes.get(word, (word,))}
        # The Python function of an overloaded name might choose another overload.
        is_overloaded = any(
            other.name.name == operator.name.name for other in library.operators if other not in members
        )
        function = None if is_overloaded else getattr(module, operator.name.name, None)
        dtypes = tuple(dtype for name, dtype in _DTYPES.items() if name in built)
        inputs = Inputs(operator.schema, operator.formula)
        return cls(operator, members[1:], operator.formula, dtypes, function or registered(operator), inputs)

    @property
    def schema(self) -> ir.Schema:
        return self.operator.schema

    def call(self, arguments: Mapping[str, Any], copies: bool = True) -> list[Tensor]:
        """Calls the operator as a user does. Returns its results, and then the copies of arguments that it updated."""
        return self.call_on_lists([arguments], copies)[0]

    def call_on_lists(self, items: Sequence[Mapping[str, Any]], copies: bool = True) -> list[list[Tensor]]:
        """Like `call`, for each item of the operator's lists. Its other arguments are those of the first item."""
        values = self._values(self.schema, items, copies)
        positional, keywords = _split(self.schema, values)
        returned = self.function(*positional, **keywords)
        outputs = [*(returned if len(self.schema.returns) > 1 else [returned] if self.schema.returns else [])]
        outputs += [value for argument, value in zip(self.schema.inputs, values, strict=True) if argument.is_mutable]
        return [list(item) for item in zip(*outputs, strict=True)] if self.schema.takes_tensor_lists else [outputs]

    def arguments(self, variant: ir.Operator, case: Case) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns positional and keyword arguments for a variant, with new tensors for those that it writes to."""
        grads = case.grads if variant.schema.outs else []
        outs = [torch.full_like(grad, torch.nan if grad.is_floating_point() else 1) for grad in grads]
        return _split(variant.schema, self._values(variant.schema, [case.arguments], copies=True) + outs)

    def _values(self, schema: ir.Schema, items: Sequence[Mapping[str, Any]], copies: bool) -> list[Any]:
        """Returns a value for each input of a variant's schema, which may give them other names."""
        values = []
        for own, argument in zip(self.schema.inputs, schema.inputs, strict=True):
            given = [_copy(item[own.name]) if argument.is_mutable and copies else item[own.name] for item in items]
            values.append(given if argument.type.text == "Tensor[]" else given[0])
        return values


def registered(operator: ir.Operator) -> Any:
    """Returns an operator's overload in `torch.ops`."""
    packet = getattr(getattr(torch.ops, operator.namespace), operator.name.name)
    return getattr(packet, operator.name.overload or "default")


def as_list(returned: Tensor | tuple[Tensor, ...]) -> list[Tensor]:
    return [returned] if isinstance(returned, Tensor) else list(returned)


def _copy(tensor: Tensor) -> Tensor:
    """Unlike `clone`, this keeps the gaps between a view's elements."""
    return tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)


def _split(schema: ir.Schema, values: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Splits the values of a schema's inputs and outs into positional and keyword arguments."""
    count = len(schema.positional)
    names = [argument.name for argument in (*schema.inputs, *schema.outs)]
    return tuple(values[:count]), dict(zip(names[count:], values[count:], strict=True))
