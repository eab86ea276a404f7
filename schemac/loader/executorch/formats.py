"""The keys of an ExecuTorch kernel file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import define

from schemac import ir
from schemac.loader import values
from schemac.loader.formats import key
from schemac.loader.values import BadValue, list_of, mapping_of, words_of


class Aliases(NamedTuple):
    """The value of one argument under `arg_meta`: a name from `type_alias`, and one from `dim_order_alias`."""

    dtype: str
    dim_order: str


def _aliases(value: Any) -> Aliases:
    names = list_of(values.identifier)(value)
    if len(names) != 2:
        raise BadValue("expected a type alias and a dim order alias, as in `[T0, D0]`")
    return Aliases(*names)


def _dim_order(value: Any) -> tuple[int, ...]:
    words = words_of(values.text)(value)
    if sorted(words) != sorted(map(str, range(len(words)))):
        raise BadValue(f"a dim order has each number from 0 to {len(words) - 1} once")
    return tuple(map(int, words))


@define(eq=False, repr=False, slots=False)
class KernelChoice:
    """One item of `kernels`. Without `arg_meta`, it serves all calls that no other does."""

    kernel_name: str = key(values.cpp_name)
    arg_meta: dict[str, Aliases] = key(mapping_of(_aliases), {})


@define(eq=False, repr=False, slots=False)
class KernelEntry:
    """One entry of a kernel file. `op` names an operator of ATen, while `func` declares a custom operator."""

    op: ir.OperatorName | None = key(values.qualified_name, None)
    func: ir.Schema | None = key(values.schema, None)
    kernels: list[Any] = key(values.items, ())
    type_alias: dict[str, tuple[str, ...]] = key(mapping_of(words_of(values.identifier)), {})
    dim_order_alias: dict[str, tuple[int, ...]] = key(mapping_of(_dim_order), {})
    dispatch: Sequence[tuple[tuple[str, ...], str]] = key(values.dispatch, ())
    tags: tuple[str, ...] = key(words_of(values.identifier), ())
    doc: str = key(values.optional_text, "")
    use_const_ref_for_mutable_tensors: bool = key(values.flag, False)
    cpp_no_default_args: tuple[str, ...] = key(words_of(values.identifier), ())

    # Entries that were copied from PyTorch's file have these, which mean nothing to ExecuTorch.
    variants: tuple[str, ...] = key(words_of(values.one_of(("function", "method"))), ())
    device_check: str = key(values.identifier, "")
    device_guard: bool = key(values.flag, True)
    python_module: str = key(values.identifier, "")
