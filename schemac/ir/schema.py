"""Operator schemas: names, arguments and returns."""

from itertools import filterfalse
from operator import attrgetter
from typing import Literal

from attrs import frozen

from schemac.ir.defaults import Default
from schemac.ir.derived import assign, eager
from schemac.ir.types import Alias, Type

Kind = Literal["functional", "inplace", "mutable", "out", "scratch"]

_is_mutable, _leaf = attrgetter("is_mutable"), attrgetter("leaf")
SCRATCH_PREFIX = "_scratch_"
FUNCTIONAL_SUFFIX = "_functional"
_AUGMENTED_ASSIGNMENTS = frozenset(
    f"__i{name}__" for name in ("add", "and", "div", "lshift", "mod", "mul", "or", "pow", "rshift", "sub", "xor")
)


@frozen
class OperatorName:
    """`namespace::name.overload`, where only `name` is required."""

    name: str
    overload: str = ""
    namespace: str = ""

    text: str = eager()
    is_inplace: bool = eager()
    stem: str = eager()  # what all variants share: `add` for `add_`, and `__and__` for `__iand__`

    def __attrs_post_init__(self) -> None:
        name = self.name
        local = f"{name}.{self.overload}" if self.overload else name
        is_inplace = name[-1] == "_" and (not self.is_dunder or name in _AUGMENTED_ASSIGNMENTS)
        if is_inplace:
            stem = "__" + name[3:] if self.is_dunder else name[:-1]
        else:
            stem = name.removesuffix(FUNCTIONAL_SUFFIX)
        text = f"{self.namespace}::{local}" if self.namespace else local
        assign(self, "text", text)
        assign(self, "is_inplace", is_inplace)
        assign(self, "stem", stem or name)

    @property
    def identifier(self) -> str:
        """Name and overload as one identifier: `add_Tensor`."""
        return f"{self.name}_{self.overload}" if self.overload else self.name

    @property
    def is_dunder(self) -> bool:
        name = self.name
        return name[-2:] == "__" == name[:2] and len(name) > 4 and "_" not in name[2:-2]

    @property
    def root(self) -> str:
        """The stem as file names spell it: `and` for `__iand__`."""
        return self.stem[2:-2] if self.is_dunder else self.stem

    def __str__(self) -> str:
        return self.text


@frozen
class Argument:
    """An argument or a return. A return may have an empty name, and has no default."""

    name: str
    annotated_type: Type
    default: Default | None = None

    type: Type = eager()  # without alias annotations
    leaf: str = eager()  # the name of the type inside all lists and optionals
    alias: Alias | None = eager()
    is_mutable: bool = eager()
    text: str = eager()
    plain_text: str = eager()  # without alias annotations

    def __attrs_post_init__(self) -> None:
        type_, alias = self.annotated_type.plain, self.annotated_type.outer_alias
        suffix = (f" {self.name}" if self.name else "") + (f"={self.default.text}" if self.default else "")
        assign(self, "type", type_)
        assign(self, "leaf", type_.leaf.text)
        assign(self, "alias", alias)
        assign(self, "is_mutable", alias is not None and alias.is_write)
        assign(self, "text", self.annotated_type.text + suffix)
        assign(self, "plain_text", type_.text + suffix)

    def aliases(self, other: "Argument") -> bool:
        """Whether both carry the same annotation. A bare `!` is a set of its own."""
        return self.alias is not None and bool(self.alias.sets) and self.alias == other.alias

    def __str__(self) -> str:
        return self.text


@frozen(repr=False)
class Schema:
    name: OperatorName
    positional: tuple[Argument, ...] = ()
    keyword_only: tuple[Argument, ...] = ()
    returns: tuple[Argument, ...] = ()
    is_vararg: bool = False
    is_varret: bool = False

    arguments: tuple[Argument, ...] = eager()
    outs: tuple[Argument, ...] = eager()  # the keyword-only arguments that receive the results
    inputs: tuple[Argument, ...] = eager()  # all but `outs`
    written: tuple[Argument, ...] = eager()  # the inputs that it writes to
    kind: Kind = eager()

    def __attrs_post_init__(self) -> None:
        arguments = self.positional + self.keyword_only
        outs = tuple(filter(_is_mutable, self.keyword_only))
        if outs and not _are_outs(outs, self.returns):
            outs = ()
        inputs = self.positional + tuple(filterfalse(_is_mutable, self.keyword_only)) if outs else arguments
        written = tuple(filter(_is_mutable, inputs))
        kind = _kind(self.name, written, outs)
        assign(self, "arguments", arguments)
        assign(self, "outs", outs)
        assign(self, "inputs", inputs)
        assign(self, "written", written)
        assign(self, "kind", kind)

    @property
    def self_argument(self) -> Argument | None:
        return next((each for each in self.positional if each.name == "self"), None)

    @property
    def unreturned_writes(self) -> tuple[Argument, ...]:
        """What is written but not returned, in the order in which a functional variant returns it."""
        writes = self.written + self.outs
        if not writes or (self.returns and len(writes) == 1 and writes[0].aliases(self.returns[0])):
            return ()
        ordered = sorted(self.outs + self.written, key=lambda each: each.name != "self")
        return tuple(each for each in ordered if not any(map(each.aliases, self.returns)))

    @property
    def returns_view(self) -> bool:
        """Whether a result shares memory with an input that is not written to."""
        for each in self.returns:
            if each.alias and not each.is_mutable:
                return True
        return any("*" in each.alias.sets_after for each in self.arguments if each.alias)

    @property
    def field_names(self) -> list[str]:
        """The fields of the named tuple that Python returns; none unless there are several, all named."""
        names = [each.name for each in self.returns]
        return names if len(names) > 1 and all(names) else []

    @property
    def cpp_name(self) -> str:
        """The name of the C++ function and of the default kernel: `add` or `add_out`."""
        return f"{self.name.name}_out" if self.outs else self.name.name

    @property
    def ufunc_name(self) -> str:
        """What the files, stub and kernels of a ufunc are named after."""
        return self.name.name if self.outs else self.name.identifier

    @property
    def variant_tags(self) -> list[str]:
        """The tags that PyTorch derives from a schema's form."""
        return ["inplace"] if self.name.is_inplace else ["out"] if self.outs else []

    def takes(self, type_name: str) -> bool:
        """Whether an input is of this type, or is a list or an optional of it."""
        return type_name in map(_leaf, self.inputs)

    def __str__(self) -> str:
        parameters = [each.text for each in self.positional]
        if self.keyword_only:
            parameters += ["*", *[each.text for each in self.keyword_only]]
        parameters += ["..."] * self.is_vararg
        returns = [each.text for each in self.returns] + ["..."] * self.is_varret
        # A lone tuple needs its parentheses, or it would read as several returns.
        is_bare = len(returns) == 1 and not returns[0].startswith("(")
        result = returns[0] if is_bare else f"({', '.join(returns)})"
        return f"{self.name.text}({', '.join(parameters)}) -> {result}"

    def __repr__(self) -> str:
        return f"<Schema {self}>"


def _are_outs(mutable_keywords: tuple[Argument, ...], returns: tuple[Argument, ...]) -> bool:
    """A keyword that may be left out, or that is written beside a new tensor, is only a buffer."""
    if any(each.default for each in mutable_keywords):
        return False
    return all(each.is_mutable or each.leaf != "Tensor" for each in returns)


def _kind(name: OperatorName, written: tuple[Argument, ...], outs: tuple[Argument, ...]) -> Kind:
    """As in PyTorch, writing to `self` alone does not make an operator `mutable`."""
    if name.is_inplace:
        return "inplace"
    if outs:
        return "scratch" if any(out.name.startswith(SCRATCH_PREFIX) for out in outs) else "out"
    return "mutable" if written and any(each.name != "self" for each in written) else "functional"
