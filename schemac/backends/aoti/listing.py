"""PyTorch's lists of the operators with C shims: literals in a Python file, which is read and never run."""

import ast
import re
from typing import Any, NamedTuple

from schemac.context import Context
from schemac.diagnostics import CompileError, Diagnostic, Location
from schemac.inputs import read_text
from schemac.tree import SHIM_LIST

_LISTS = ("inductor_fallback_ops", "aten_shimified_ops")


class Version(NamedTuple):
    """An operator that gains arguments gets another shim, and keeps the old ones."""

    number: int
    new_arguments: tuple[str, ...]
    since: str | None  # the macro of the first release that has it


class Listing(NamedTuple):
    versions: list[Version]  # the newest first
    location: Location


def read_listings(context: Context) -> list[dict[str, Listing]]:
    """The operators whose shims call a backend directly, and those whose shims use the dispatcher."""
    path = context.tree.shims
    if path is None:
        message, hint = f"{SHIM_LIST} was not found near this file", "name it with `shims`"
        raise CompileError(Diagnostic("missing-shim-list", message, Location(str(context.source)), hint))
    try:
        module = ast.parse(read_text(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _bad(f"this is not Python: {error}", Location(str(path), getattr(error, "lineno", None) or 1)) from None
    values = {_target(each): each.value for each in module.body if isinstance(each, ast.Assign | ast.AnnAssign)}
    return [_listings(name, values.get(name), str(path)) for name in _LISTS]


def _target(assignment: ast.Assign | ast.AnnAssign) -> str:
    return ast.unparse(assignment.targets[0] if isinstance(assignment, ast.Assign) else assignment.target)


def _listings(name: str, node: ast.expr | None, path: str) -> dict[str, Listing]:
    if not isinstance(node, ast.Dict):
        raise _bad(f"`{name}` must be written as a dict", Location(path, node.lineno if node else 1))
    listings = {}
    for key, value in zip(node.keys, node.values, strict=True):
        place = Location(path, (key or value).lineno, (key or value).col_offset + 1)
        try:
            listings[str(ast.literal_eval(key or value))] = Listing(_versions(ast.literal_eval(value)), place)
        except (ValueError, TypeError):
            hint = 'write `"aten.name.overload": {"since": MACRO, "v2": {"new_args": [NAMES], "since": MACRO}}`'
            raise _bad("this is no valid entry", place, f"{hint}, with any keys left out") from None
    return listings


def _versions(entry: Any) -> list[Version]:
    later = dict(entry)
    versions = [_version("v1", {"since": later.pop("since", None)})]
    versions += [_version(name, dict(details)) for name, details in later.items()]
    if len({each.number for each in versions}) < len(versions):
        raise ValueError
    return sorted(versions, key=lambda each: -each.number)


def _version(name: str, details: dict[str, Any]) -> Version:
    since, arguments = details.pop("since", None), details.pop("new_args", [])
    is_macro = since is None or re.fullmatch(r"TORCH_VERSION(_\d+){3}", since)
    if details or not (is_macro and isinstance(arguments, list) and re.fullmatch(r"v[1-9]\d*", name)):
        raise ValueError
    return Version(int(name[1:]), tuple(map(str, arguments)), since)


def _bad(message: str, place: Location, hint: str = "") -> CompileError:
    return CompileError(Diagnostic("bad-shim-list", message, place, hint))
