"""Infers which tensor arguments have no dimension for the columns, from how a formula uses them."""

from attrs import Factory, define


@define
class Extents:
    """The uses of arguments that a first reading collects, and what a second reading takes from them."""

    unsqueezed: set[str] = Factory(set)
    beside_squeezed: set[str] = Factory(set)  # combined with a value that has lost the dimension
    beside_columns: set[str] = Factory(set)  # combined with a value that has it
    with_columns: set[frozenset[str]] = Factory(set)  # at least one of each set has it, as they are reduced or sliced
    together: set[frozenset[str]] = Factory(set)  # combined with each other

    @property
    def needs_second_reading(self) -> bool:
        """Whether the first reading, which gives every argument columns, may have been wrong."""
        return bool(self.unsqueezed or self.beside_squeezed)

    def per_row(self) -> set[str]:
        """Returns the arguments that have one value for each row."""
        found = self.unsqueezed | self.beside_squeezed
        found -= set().union(*[names for names in self.with_columns if names <= found])
        near_columns = self.beside_columns.union(*self.with_columns)
        while more := {name for names in self.together if names & (found - near_columns) for name in names}.difference(
            found, near_columns
        ):
            found |= more
        return found
