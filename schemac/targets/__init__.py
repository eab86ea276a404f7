"""Targets: one value for each kind of input, which holds all that is particular to it.

`choose_target` is the only place that tells the kinds apart. Everything after it asks the target, or is given its
settings by the target. A target's module is imported only when it is chosen.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from schemac import ir
from schemac.base.tree import find_tree
from schemac.context import Context, Options
from schemac.loader.formats import Entry
from schemac.loader.records import records
from schemac.loader.source import Request, Source
from schemac.passes import Pass
from schemac.profiles import Profile

OptionsT = TypeVar("OptionsT", bound=Options)
ProfileT = TypeVar("ProfileT", bound=Profile)
BACKENDS_FOLDER = Path(__file__).parent.parent / "backends"
TARGET_NAMES = ("library", "aten", "overlay", "executorch")
_OVERLAY_KEYS = ("extends", "dispatch_keys", "backend")


class Target(NamedTuple, Generic[OptionsT, ProfileT]):
    """One kind of input: how it is read, checked and lowered, and what can be made of it."""

    description: str  # what a message calls it
    options: type[OptionsT]
    profile: type[ProfileT]  # it also holds the settings of the calling conventions
    load: Callable[[Request[OptionsT, ProfileT]], tuple[ir.Library, Context]]
    passes: Sequence[Pass]
    python_passes: Sequence[Pass]  # these follow, unless a command knows that it writes no Python
    lints: Sequence[Pass]  # only `check` runs these
    backends: Mapping[str, str]  # each name, with the module of `schemac.backends` that has it as `BACKEND`
    checking_backends: Sequence[str]  # those that can find mistakes, which `check` runs
    support: Path  # the folder of the fixed C++ that its backends copy or paste


def target_named(name: str) -> Target[Any, Any]:
    target: Target[Any, Any] = import_module(f"schemac.targets.{name}").TARGET
    return target


def choose_target(source: Source, options: Mapping[str, Any], backends: Collection[str]) -> Target[Any, Any]:
    """Tells from the form and the place of a file which kind of input it is, as docs/input.md describes."""
    content = source.content
    if "executorch" in backends or (isinstance(content, list) and any(map(_binds_kernels, content))):
        return target_named("executorch")
    if isinstance(content, dict) and not content.keys().isdisjoint(_OVERLAY_KEYS):
        return target_named("overlay")
    return target_named("aten" if isinstance(content, list) and _is_pytorchs_file(source, options) else "library")


def _binds_kernels(entry: Any) -> bool:
    return type(entry) is dict and ("op" in entry or "kernels" in entry)


def _is_pytorchs_file(source: Source, options: Mapping[str, Any]) -> bool:
    """Whether a list has a tags.yaml, and either has PyTorch's templates too or names no other namespace."""
    tree = find_tree(source.path, tags=options.get("tags"), templates=options.get("templates"))
    if tree.tags is None or options.get("library", "aten") != "aten":
        return False
    if tree.templates is not None or "library" in options:
        return True
    namespaces = (entry.func.name.namespace for entry, _ in records(Entry, source.content, source.origin, []))
    return next(namespaces, "") in ("", "aten")
