"""What the expressions of a formula evaluate to while it is read.

Beside these classes, a value can be None, True, False, Ellipsis, a string, a slice or a flat tuple of values.
"""

from typing import Any

from attrs import frozen

from schemac.formulas.reading.mistakes import Refusal

UNKNOWN = object()  # the value of a term with a mistake, so that the terms around it report nothing more


@frozen(eq=False)
class Value:
    """A tensor, or a number if its step is uniform. Like a tensor in Python, it is one object under all its names."""

    step: int  # before any update in place
    # Whether its last dimension is the columns, and not one of the rows. None for a number, or while that is not known.
    has_dim: bool | None = None
    sources: frozenset[str] = frozenset()  # if it is an elementwise function of arguments alone, their names
    given: int | None = None  # if it may be None, the condition under which it is not
    shares: frozenset["Value"] = frozenset()  # the tensors whose memory it may be
    is_view: bool = False
    born: int = 0  # how many updates in place came before it
    argument: str = ""  # the name of the argument that it is

    @property
    def owners(self) -> frozenset["Value"]:
        """Returns the tensors that may own its memory."""
        return self.shares or frozenset({self})


@frozen
class Dtype:
    """A dtype, which is either the at::ScalarType `name`, or that of the step `like`."""

    name: str = ""
    like: int = -1


@frozen
class Device:
    """`x.device`, which is the device of the whole call."""


@frozen
class Limits:
    """The result of `torch.finfo` or `torch.iinfo`."""

    dtype: Dtype
    is_floating: bool


@frozen
class Shape:
    """`x.shape`."""

    tensor: Value


@frozen
class Rows:
    """The sizes `x.shape[:-1]`, as one item of a tuple."""

    tensor: Value


@frozen
class Pairs:
    """A tensor with one more dimension, of size 2, as its two halves."""

    even: Value
    odd: Value
    are_stacked: bool = False  # the halves are copies, which may differ in dtype, and not views of one tensor


@frozen
class Pieces:
    """The result of `split` by one size. How many pieces it has is known only once it is unpacked."""

    tensor: Value
    size: Value


@frozen
class Module:
    """One of the modules that a formula can name."""

    path: str


@frozen
class Keyword:
    """A keyword argument of a call."""

    name: str
    value: Any


@frozen
class Starred:
    """The items of `*items` in a call or a tuple."""

    items: tuple[Any, ...]


@frozen
class Unusable:
    """The value of a name that the branches of an `if` leave in conflict. It is a mistake only if it is used."""

    refusal: Refusal
    unless: int | None = None  # a condition under which the name does have a value
    value: Any = None


_WORDS: dict[type, str] = {
    Value: "a tensor or a number",
    Dtype: "a dtype",
    Device: "a device",
    Limits: "the limits of a dtype",
    Shape: "a shape",
    Rows: "a shape",
    Pairs: "a tensor of pairs",
    Pieces: "a tuple",
    tuple: "a tuple",
    Module: "a module",
    str: "a string",
    slice: "a slice",
}


def wrong_kind(value: Any, wanted: str, hint: str = "") -> Refusal:
    """Returns the mistake of using `value` where something else is `wanted`."""
    if isinstance(value, Pairs):
        hint = "take it apart with `unbind(-1)`, or join it with `flatten(-2)`"
    return Refusal(f"expected {wanted}, and this is {_WORDS.get(type(value)) or f'`{value}`'}", hint, value)
