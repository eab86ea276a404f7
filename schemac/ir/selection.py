"""The operators that a selective build keeps."""

from collections.abc import Iterable, Mapping

from attrs import field, frozen

from schemac.ir.operator import Operator


@frozen(kw_only=True)
class Selection:
    has_all: bool = False
    overloads: frozenset[str] = frozenset()  # each `namespace::name.overload`, or `namespace::name` for none
    names: frozenset[str] = frozenset()  # each `namespace::name`, with all its overloads
    indirect: frozenset[str] = frozenset()  # those of the above that only other operators call
    kernel_keys: Mapping[str, tuple[str, ...]] = field(factory=dict, hash=False)  # what ExecuTorch models call

    @classmethod
    def of_names(cls, names: Iterable[str]) -> "Selection":
        chosen = frozenset(names)
        return cls(overloads=chosen, names=chosen)

    def __contains__(self, operator: Operator) -> bool:
        if self.has_all:
            return True
        namespace, name = operator.namespace, operator.name
        return f"{namespace}::{name.text}" in self.overloads or f"{namespace}::{name.name}" in self.names

    def names_exactly(self, operator: Operator) -> bool:
        """Whether it is selected itself, and not along with all overloads of its name."""
        name = operator.qualified_name
        return name in self.overloads and (bool(operator.name.overload) or name not in self.names)

    def is_root(self, operator: Operator) -> bool:
        """Whether a model calls this selected operator."""
        name = operator.qualified_name
        listed = name if name in self.overloads else f"{operator.namespace}::{operator.name.name}"
        return self.has_all or listed not in self.indirect


EVERYTHING = Selection(has_all=True)
