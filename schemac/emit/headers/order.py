"""The order of declarations in a header. It is torchgen's, because some projects patch the headers by position."""

from collections.abc import Hashable

from schemac import ir

Rank = tuple[int, ...]


class Order:
    """Gives each declaration a rank, by which a header sorts them.

    Functions, methods and `_ops` structs follow the operator file. Meta classes and the functions of a dispatch key
    keep a family of variants together, where the file has its first member. Kernels do so too, and within a group go
    by dispatch key, in the order in which the file first uses the keys.
    """

    def __init__(self, library: ir.Library) -> None:
        self._library = library
        self._positions = {operator.name.text: index for index, operator in enumerate(library.operators)}
        used = dict.fromkeys(kernel.key for operator in library.operators for kernel in operator.kernels)
        self._keys = {key: index for index, key in enumerate(used)}
        self._family_starts: dict[Hashable, int] = {}
        for index, operator in enumerate(library.operators):
            self._family_starts.setdefault(self._family(operator), index)

    def in_file(self, operator: ir.Operator) -> Rank:
        """Returns the rank of an operator by its place in the operator file."""
        return (self._positions[operator.name.text],)

    def in_family(self, operator: ir.Operator) -> Rank:
        """Returns the rank that keeps an operator's family together.

        It has the family's place in the file, the operator's own place if it is in no group, and its place in its
        group.
        """
        start = self._family_starts[self._family(operator)]
        if group := self._library.group_of(operator):
            return start, start, [member.name.text for member in group.operators].index(operator.name.text)
        return start, self._positions[operator.name.text], 0

    def of_kernel(self, operator: ir.Operator, key: str) -> Rank:
        """Returns the rank of an operator's kernel: as `in_family`, but a group's kernels go by dispatch key first."""
        family, ungrouped_position, member = self.in_family(operator)
        return family, ungrouped_position, self._keys[key], member

    def _family(self, operator: ir.Operator) -> Hashable:
        """Returns a key that the variants of one operator share, whether or not they form a group."""
        if group := self._library.group_of(operator):
            return group.functional.name.text
        return operator.name.stem, operator.call_shape, operator.result_shape
