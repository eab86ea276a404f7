"""The operators that a selective build keeps."""

from collections.abc import Iterable, Mapping

from attrs import field, frozen

from schemac.ir.operator import Operator


@frozen(kw_only=True)
class Selection:
    has_all: bool = False
    overloads: frozenset[str] = frozenset()  # each `namespace::name.overload`, or `namespace::name` for none
    names: frozenset[str] = frozenset()  # each `namespace::name`, with all its overloads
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


EVERYTHING = Selection(has_all=True)
