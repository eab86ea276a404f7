"""Operator schemas: names, arguments and returns."""

from typing import Literal

from attrs import frozen

from schemac.ir.defaults import Default
from schemac.ir.derived import derived
from schemac.ir.types import Alias, AliasedType, Type, WrapperType

Kind = Literal["functional", "inplace", "mutable", "out", "scratch"]

SCRATCH_PREFIX = "_scratch_"
FUNCTIONAL_SUFFIX = "_functional"
_AUGMENTED_ASSIGNMENTS = frozenset(
    f"__i{name}__" for name in ("add", "and", "div", "lshift", "mod", "mul", "or", "pow", "rshift", "sub", "xor")
)


@frozen(slots=False)
class OperatorName:
    """`namespace::name.overload`, where only `name` is required."""

    name: str
    overload: str = ""
    namespace: str = ""

    @derived
    def text(self) -> str:
        local = f"{self.name}.{self.overload}" if self.overload else self.name
        return f"{self.namespace}::{local}" if self.namespace else local

    @property
    def identifier(self) -> str:
        """Name and overload as one identifier: `add_Tensor`."""
        return f"{self.name}_{self.overload}" if self.overload else self.name

    @property
    def is_dunder(self) -> bool:
        return len(self.name) > 4 and self.name[:2] == self.name[-2:] == "__" and "_" not in self.name[2:-2]

    @derived
    def is_inplace(self) -> bool:
        return self.name[-1] == "_" and (not self.is_dunder or self.name in _AUGMENTED_ASSIGNMENTS)

    @derived
    def stem(self) -> str:
        """The name that all variants share: `add` for `add_`, and `__and__` for `__iand__`."""
        if not self.is_inplace:
            return self.name.removesuffix(FUNCTIONAL_SUFFIX) or self.name
        return "__" + self.name[3:] if self.is_dunder else self.name[:-1] or self.name

    @property
    def root(self) -> str:
        """The stem as file names spell it: `and` for `__iand__`."""
        return self.stem[2:-2] if self.is_dunder else self.stem

    def __str__(self) -> str:
        return self.text


@frozen(slots=False)
class Argument:
    """An argument or a return. A return may have an empty name, and has no default."""

    name: str
    annotated_type: Type
    default: Default | None = None

    @derived
    def type(self) -> Type:
        return self.annotated_type.plain

    @derived
    def alias(self) -> Alias | None:
        """The annotation on the value or on its elements. Of several, the one that writes."""
        aliases = []
        layer = self.annotated_type
        while isinstance(layer, WrapperType):
            if isinstance(layer, AliasedType):
                aliases.append(layer.alias)
            layer = layer.element
        return max(aliases, key=lambda alias: alias.is_write) if aliases else None

    @derived
    def is_mutable(self) -> bool:
        return self.alias is not None and self.alias.is_write

    @derived
    def leaf(self) -> str:
        """The name of the type inside all lists and optionals."""
        return self.type.leaf.text

    @derived
    def text(self) -> str:
        return self._spell(self.annotated_type)

    @derived
    def plain_text(self) -> str:
        """The text without alias annotations."""
        return self._spell(self.type)

    def aliases(self, other: "Argument") -> bool:
        """Whether both carry the same annotation. A bare `!` is a set of its own."""
        return self.alias is not None and bool(self.alias.sets) and self.alias == other.alias

    def _spell(self, type_: Type) -> str:
        named = f"{type_.text} {self.name}" if self.name else type_.text
        return f"{named}={self.default.text}" if self.default else named

    def __str__(self) -> str:
        return self.text


@frozen(slots=False, repr=False)
class Schema:
    name: OperatorName
    positional: tuple[Argument, ...] = ()
    keyword_only: tuple[Argument, ...] = ()
    returns: tuple[Argument, ...] = ()
    is_vararg: bool = False
    is_varret: bool = False

    @property
    def arguments(self) -> tuple[Argument, ...]:
        return self.positional + self.keyword_only

    @derived
    def outs(self) -> tuple[Argument, ...]:
        """The keyword-only arguments that the operator writes to."""
        return self.keyword_only and tuple([each for each in self.keyword_only if each.is_mutable])

    @derived
    def inputs(self) -> tuple[Argument, ...]:
        """All arguments but `outs`."""
        if not self.outs:
            return self.arguments
        return self.positional + tuple([each for each in self.keyword_only if not each.is_mutable])

    @derived
    def written(self) -> tuple[Argument, ...]:
        """The positional arguments that the operator writes to."""
        return tuple([each for each in self.positional if each.is_mutable])

    @property
    def self_argument(self) -> Argument | None:
        return next((each for each in self.positional if each.name == "self"), None)

    @derived
    def kind(self) -> Kind:
        """Which variant this is. As in PyTorch, writing to `self` alone does not make it `mutable`."""
        if self.name.is_inplace:
            return "inplace"
        if self.outs:
            return "scratch" if any(out.name.startswith(SCRATCH_PREFIX) for out in self.outs) else "out"
        if self.written and any(each.name != "self" for each in self.written):
            return "mutable"
        return "functional"

    @derived
    def unreturned_writes(self) -> tuple[Argument, ...]:
        """What is written but not returned, in the order in which a functional variant returns it."""
        writes = self.written + self.outs
        if not writes or (self.returns and len(writes) == 1 and writes[0].aliases(self.returns[0])):
            return ()
        ordered = sorted(self.outs + self.written, key=lambda each: each.name != "self")
        return tuple(each for each in ordered if not any(map(each.aliases, self.returns)))

    @derived
    def returns_view(self) -> bool:
        """Whether a result shares memory with an input that is not written to."""
        for each in self.returns:
            if each.alias and not each.is_mutable:
                return True
        return any("*" in alias.sets_after for alias in [each.alias for each in self.arguments if each.alias])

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
        return type_name in [each.leaf for each in self.inputs]

    @derived
    def text(self) -> str:
        parameters = [each.text for each in self.positional]
        if self.keyword_only:
            parameters += ["*", *[each.text for each in self.keyword_only]]
        parameters += ["..."] * self.is_vararg
        returns = [each.text for each in self.returns] + ["..."] * self.is_varret
        # A lone tuple needs its parentheses, or it would read as several returns.
        is_bare = len(returns) == 1 and not returns[0].startswith("(")
        result = returns[0] if is_bare else f"({', '.join(returns)})"
        return f"{self.name.text}({', '.join(parameters)}) -> {result}"

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Schema {self.text}>"
