"""The types of the schema language."""

from collections.abc import Iterator

from attrs import frozen

from schemac.ir.derived import derived


@frozen
class Alias:
    """An alias annotation such as `(a! -> *)`. A bare `!` has no `sets`."""

    sets: tuple[str, ...]
    is_write: bool = False
    sets_after: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.sets:
            return "!"
        after = f" -> {'|'.join(self.sets_after)}" if self.sets_after else ""
        bang = "!" if self.is_write else ""
        return f"({'|'.join(self.sets)}{bang}{after})"


class Type:
    """The base class of schema types. Two types are equal when they have the same spelling, which is `text`."""

    @property
    def children(self) -> "tuple[Type, ...]":
        """Returns the types directly inside this one."""
        return ()

    def _spell(self) -> str:
        raise NotImplementedError

    @derived
    def text(self) -> str:
        return self._spell()

    @derived
    def depth(self) -> int:
        """Returns how deeply this type is nested, which is 1 if it has no children."""
        return 1 + max((child.depth for child in self.children), default=0)

    @derived
    def plain(self) -> "Type":
        """Returns this type without alias annotations."""
        return self

    @derived
    def leaf(self) -> "Type":
        """Returns the type inside all lists and optionals, which is `Tensor` for `Tensor?[]`."""
        return self

    @property
    def outer_alias(self) -> Alias | None:
        """Returns the alias annotation on the value or on its elements.

        If there are several, this is the outermost one that marks a write, or else the outermost of all.
        """
        return None

    @derived
    def holds_tensors(self) -> bool:
        """Whether it is a Tensor, or has one inside any of its containers."""
        return self.text == "Tensor" or any(child.holds_tensors for child in self.children)

    def walk(self) -> "Iterator[Type]":
        """Yields this type, and then all types inside it."""
        yield self
        for child in self.children:
            yield from child.walk()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __str__(self) -> str:
        return self.text


@frozen(slots=False, eq=False)
class NamedType(Type):
    """A built-in type (`Tensor`), a type variable (`t`) or a class (`__torch__.torch.classes.ns.Name`)."""

    name: str

    @property
    def is_class(self) -> bool:
        return "." in self.name

    def _spell(self) -> str:
        return self.name


@frozen(slots=False, eq=False)
class GenericType(Type):
    """A type with parameters, such as `Dict(str, int)`, `Union(int, str)` or `Future(t)`. A tuple is named `Tuple`."""

    name: str
    parameters: tuple[Type, ...]

    @property
    def children(self) -> tuple[Type, ...]:
        return self.parameters

    @derived
    def plain(self) -> Type:
        return GenericType(self.name, tuple(parameter.plain for parameter in self.parameters))

    def _spell(self) -> str:
        return f"{self.name.removeprefix('Tuple')}({', '.join(map(str, self.parameters))})"


class WrapperType(Type):
    """The base class of the types that are written as a suffix on another type, their `element`."""

    element: Type

    @property
    def children(self) -> tuple[Type, ...]:
        return (self.element,)

    @derived
    def leaf(self) -> Type:
        return self.element.leaf

    @property
    def outer_alias(self) -> Alias | None:
        return self.element.outer_alias


@frozen(slots=False, eq=False)
class OptionalType(WrapperType):
    """A type that also takes None, such as `Tensor?`."""

    element: Type

    @derived
    def plain(self) -> Type:
        return OptionalType(self.element.plain)

    def _spell(self) -> str:
        return f"{self.element.text}?"


@frozen(slots=False, eq=False)
class ListType(WrapperType):
    """A list, such as `int[]`, or `int[2]` if it has a size."""

    element: Type
    size: int | None = None

    @derived
    def plain(self) -> Type:
        return ListType(self.element.plain, self.size)

    def _spell(self) -> str:
        return f"{self.element.text}[{'' if self.size is None else self.size}]"


@frozen(slots=False, eq=False)
class AliasedType(WrapperType):
    """A type with an alias annotation, such as `Tensor(a!)`."""

    element: Type
    alias: Alias

    @derived
    def plain(self) -> Type:
        return self.element.plain

    @property
    def outer_alias(self) -> Alias | None:
        inner = self.element.outer_alias
        return inner if inner and inner.is_write and not self.alias.is_write else self.alias

    def _spell(self) -> str:
        return f"{self.element.text}{self.alias}"


# The type names that PyTorch's parser knows, and those that only operator files use: DimVector, GraphModule and, up to
# PyTorch 2.11, Dimname.
BUILT_IN_TYPES = frozenset(
    {"Tensor", "Scalar", "int", "float", "complex", "bool", "str", "SymInt", "SymBool", "None", "NoneType"}
    | {"ScalarType", "Layout", "Device", "DeviceIndex", "MemoryFormat", "QScheme", "Generator", "Storage"}
    | {"Stream", "Quantizer", "ConstQuantizerPtr", "Capsule", "Any", "AnyClassType", "AnyEnumType"}
    | {"DimVector", "GraphModule", "Dimname"}
)
TENSOR = NamedType("Tensor")
