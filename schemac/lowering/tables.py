"""Type tables: how one target spells each schema type."""

from collections.abc import Iterator, Mapping

from schemac import ir


class UnsupportedType(Exception):
    """Raised for a type for which a table has no row."""

    def __init__(self, type_: ir.Type) -> None:
        super().__init__(type_.text)
        self.type = type_


class TypeTable:
    """Rows from a schema type to its spelling.

    A type takes the first row that exists of: its mutable row (`Tensor!`), its own row (`int[2]`, then
    `int[N]`, then `int[]`), and the row for its form (`T?`, `T[N]`, `T[]`, `Dict`, `Tuple`, `Class`).
    In a row, `{size}` is the list's size, `{T}` the inner types as this table spells them, and `{E}` the
    same as `elements` spells them.
    """

    def __init__(self, rows: Mapping[str, str], elements: "TypeTable | None" = None, separator: str = ",") -> None:
        self._rows = dict(rows)
        self._elements = elements
        self._separator = separator
        self._spelled: dict[tuple[str, bool], str] = {}

    def layer(self, rows: Mapping[str, str]) -> "TypeTable":
        """Returns a copy of this table in which `rows` are added, or replace those of the same name."""
        return TypeTable({**self._rows, **rows}, self._elements, self._separator)

    def spell(self, type_: ir.Type, is_mutable: bool = False) -> str:
        key = (type_.text, is_mutable)
        if key not in self._spelled:
            self._spelled[key] = self._fill(self._row(type_, is_mutable), type_)
        return self._spelled[key]

    def _row(self, type_: ir.Type, is_mutable: bool) -> str:
        names = list(_row_names(type_))
        for name in [f"{name}!" for name in names if is_mutable] + names:
            if name in self._rows:
                return self._rows[name]
        raise UnsupportedType(type_)

    def _fill(self, row: str, type_: ir.Type) -> str:
        for hole, table in (("{T}", self), ("{E}", self._elements or self)):
            if hole in row:
                inner = [by_value(table.spell(child)) for child in type_.children]
                row = row.replace(hole, self._separator.join(inner))
        return row.replace("{size}", str(list_size(type_)))


def by_value(cpp_type: str) -> str:
    """Returns a C++ reference type without its `const` and `&`, and any other type unchanged."""
    return cpp_type.removeprefix("const ").removesuffix(" &") if cpp_type.endswith(" &") else cpp_type


def list_size(type_: ir.Type) -> int | None:
    """Returns the size of a list or an optional list, and None for a list without one or for any other type."""
    inner = type_.element if isinstance(type_, ir.OptionalType) else type_
    return inner.size if isinstance(inner, ir.ListType) else None


def _row_names(type_: ir.Type) -> Iterator[str]:
    """Yields the names of the rows that could spell a type, from the most specific to the most general."""
    yield type_.text
    size = list_size(type_)
    if size is not None:
        yield from (type_.text.replace(f"[{size}]", brackets) for brackets in ("[N]", "[]"))
    match type_:
        case ir.OptionalType():
            yield "T?"
        case ir.ListType():
            yield from ("T[]",) if size is None else ("T[N]", "T[]")
        case ir.GenericType():
            yield type_.name
        case ir.NamedType(is_class=True):
            yield "Class"
