"""All that one compile knows."""

from collections.abc import Mapping
from pathlib import Path

from attrs import field, frozen

from schemac.ir.derived import derived
from schemac.ir.groups import Group, Ufunc, ViewGroup
from schemac.ir.operator import Addition, Operator
from schemac.ir.python import Deprecation, PythonFunction


@frozen
class Tag:
    name: str
    description: str = ""


@frozen(slots=False, kw_only=True, repr=False)
class Library:
    name: str
    operators: tuple[Operator, ...] = ()
    tags: tuple[Tag, ...] = ()
    deprecations: tuple[Deprecation, ...] = ()
    headers: tuple[str, ...] = ()  # as written: relative to `folder`
    sources: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    folder: Path = field(default=Path(), eq=False)
    additions: tuple[Addition, ...] = ()  # until the `overlays` pass has applied them

    # Set by passes.
    groups: tuple[Group, ...] = ()
    view_groups: tuple[ViewGroup, ...] = ()
    ufuncs: tuple[Ufunc, ...] = ()
    python_functions: tuple[PythonFunction, ...] = ()

    def find(self, name: str) -> Operator | None:
        """The operator called `name` or `name.overload`, with its namespace or without."""
        if "::" not in name:
            return self._operators_by_name.get(name)
        return self._operators_by_qualified_name.get(name)

    def group_of(self, operator: Operator) -> Group | None:
        return self._groups_by_member.get(operator.name.text)

    def ufunc_of(self, group: Group) -> Ufunc | None:
        return self._ufuncs_by_functional.get(group.functional.name.text)

    @derived
    def _ufuncs_by_functional(self) -> Mapping[str, Ufunc]:
        return {ufunc.group.functional.name.text: ufunc for ufunc in self.ufuncs}

    @derived
    def _operators_by_name(self) -> Mapping[str, Operator]:
        return {operator.name.text: operator for operator in self.operators}

    @derived
    def _operators_by_qualified_name(self) -> Mapping[str, Operator]:
        return {operator.qualified_name: operator for operator in self.operators}

    @derived
    def _groups_by_member(self) -> Mapping[str, Group]:
        return {member.name.text: group for group in self.groups for member in group.operators}

    def __repr__(self) -> str:
        return f"<Library {self.name}: {len(self.operators)} operators>"
