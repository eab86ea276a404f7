"""All that one compile knows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from schemac.ir.aot import AotHook
from schemac.ir.derived import derived
from schemac.ir.groups import Group, Ufunc, ViewGroup
from schemac.ir.operator import Addition, Operator
from schemac.ir.python import Deprecation, PythonFunction
from schemac.ir.registration import Registration
from schemac.ir.selection import EVERYTHING, Selection
from schemac.ir.shims import ShimLists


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

    # Further inputs of one build. They are not part of the library's value, and so not of its JSON.
    python_texts: tuple[str, ...] = field(default=(), eq=False)  # of the files in `python`, if a backend needs them
    selection: Selection = field(default=EVERYTHING, eq=False)  # the operators to register
    aot_hooks: tuple[AotHook, ...] = field(default=(), eq=False)
    shims: ShimLists | None = field(default=None, eq=False)  # if a backend needs them

    # Set by passes.
    groups: tuple[Group, ...] = ()
    view_groups: tuple[ViewGroup, ...] = ()
    ufuncs: tuple[Ufunc, ...] = ()
    python_functions: tuple[PythonFunction, ...] = ()
    registrations: tuple[Registration, ...] = field(default=(), eq=False)  # these follow from the rest and the target

    @property
    def own_files(self) -> list[Path]:
        """The user's headers, sources and Python files."""
        return [self.folder / path for path in self.headers + self.sources + self.python]

    def find(self, name: str) -> Operator | None:
        """The operator called `name` or `name.overload`, with its namespace or without."""
        if "::" not in name:
            return self._operators_by_name.get(name)
        return self._operators_by_qualified_name.get(name)

    def group_of(self, operator: Operator) -> Group | None:
        return self._groups_by_member.get(operator.name.text)

    def registrations_of(self, operator: Operator) -> Sequence[Registration]:
        return self._registrations_by_operator.get(operator.qualified_name, ())

    def in_overload_order(self) -> list[Operator]:
        """Returns all operators, with those of one name in the order in which their Python function tries them."""
        overloads = [overload for function in self.python_functions for overload in function.overloads]
        bound = [operator for overload in overloads for operator in (overload.operator, overload.out) if operator]
        return list({operator.name: operator for operator in (*bound, *self.operators)}.values())

    def ufunc_of(self, group: Group) -> Ufunc | None:
        return self._ufuncs_by_functional.get(group.functional.name.text)

    @derived
    def _registrations_by_operator(self) -> Mapping[str, list[Registration]]:
        by_operator: dict[str, list[Registration]] = {}
        for registration in self.registrations:
            by_operator.setdefault(registration.operator.qualified_name, []).append(registration)
        return by_operator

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
