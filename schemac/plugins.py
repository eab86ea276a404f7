"""Finding backends and passes by name: built in, installed as entry points, or written as `module:object`."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name
from typing import Any, TypeVar

from schemac.backends import BUILT_IN_BACKENDS, Backend
from schemac.diagnostics import did_you_mean
from schemac.options import as_words
from schemac.passes import Pass

T = TypeVar("T")


def as_backends(given: Iterable[str | Backend]) -> list[Backend]:
    """A name given twice counts once."""
    named = {id(each): each for each in _resolved(given, backend_named)}
    return list(named.values())


def as_passes(given: Iterable[str | Pass]) -> list[Pass]:
    return _resolved(given, pass_named)


def _resolved(given: Iterable[str | T], find: Callable[[str], T]) -> list[T]:
    listed = list(as_words(given) if isinstance(given, str) else given)
    found = {name: find(name) for name in listed if isinstance(name, str)}
    return [found[each] if isinstance(each, str) else each for each in listed]


def backend_named(name: str) -> Backend:
    """Only the backends that a run asks for are imported."""
    target = f"schemac.backends.{name}:BACKEND" if name in BUILT_IN_BACKENDS else name
    backend: Backend = _find(target, "backend", "schemac.backends", "emit", BUILT_IN_BACKENDS)
    return backend


def pass_named(name: str) -> Pass:
    found: Pass = _find(name, "pass", "schemac.passes", "run", ())
    return found


def _find(name: str, kind: str, group: str, method: str, built_in: Iterable[str]) -> Any:
    """A class stands for an instance made without arguments. Raises ValueError."""
    target = name if ":" in name else _installed(name, kind, group, built_in)
    try:
        found = resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot load the {kind} `{name}`: {error}") from error
    if not hasattr(found, method):
        raise ValueError(f"`{name}` is not a {kind}, as it has no `{method}`")
    found = found() if isinstance(found, type) else found
    if not isinstance(getattr(found, "name", None), str):
        raise ValueError(f"`{name}` is not a {kind}, as it has no `name`")
    return found


def _installed(name: str, kind: str, group: str, built_in: Iterable[str]) -> str:
    from importlib.metadata import entry_points  # as slow to import as a small compile is to run

    targets = {each.name: f"{each.module}:{each.attr or ''}" for each in entry_points(group=group)}
    if name not in targets:
        known = [*built_in, *sorted(targets)]
        choices = ", ".join([*known, "an entry point"])
        hint = did_you_mean(name, known) or f"name {choices} or `module:object`"
        raise ValueError(f"unknown {kind} `{name}`; {hint}")
    return targets[name]
