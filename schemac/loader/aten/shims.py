"""Reads PyTorch's lists of operators with C shims from the literals of a Python file, which is never run."""

import ast
import re
from pathlib import Path
from typing import Any

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.inputs import read_text
from schemac.ir.shims import ShimListing, ShimLists, ShimVersion

_LISTS = ("inductor_fallback_ops", "aten_shimified_ops")


def read_shim_lists(path: Path) -> ShimLists:
    """Reads `fallback_ops.py`. Raises CompileError if it is malformed."""
    try:
        module = ast.parse(read_text(path))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _bad(f"this is not Python: {error}", Location(str(path), getattr(error, "lineno", None) or 1)) from None
    assignments = [statement for statement in module.body if isinstance(statement, ast.Assign | ast.AnnAssign)]
    values = {_target(assignment): assignment.value for assignment in assignments}
    return ShimLists(*[_listings(name, values.get(name), str(path)) for name in _LISTS])


def _target(assignment: ast.Assign | ast.AnnAssign) -> str:
    return ast.unparse(assignment.targets[0] if isinstance(assignment, ast.Assign) else assignment.target)


def _listings(name: str, node: ast.expr | None, path: str) -> dict[str, ShimListing]:
    """Reads the dict that is assigned to `name`, and returns each operator's listing."""
    if not isinstance(node, ast.Dict):
        raise _bad(f"`{name}` must be written as a dict", Location(path, node.lineno if node else 1))
    listings = {}
    for key, value in zip(node.keys, node.values, strict=True):
        place = Location(path, (key or value).lineno, (key or value).col_offset + 1)
        try:
            listings[str(ast.literal_eval(key or value))] = ShimListing(_versions(ast.literal_eval(value)), place)
        except (ValueError, TypeError):
            hint = 'write `"aten.name.overload": {"since": MACRO, "v2": {"new_args": [NAMES], "since": MACRO}}`'
            raise _bad("this is no valid entry", place, f"{hint}, with any keys left out") from None
    return listings


def _versions(entry: Any) -> list[ShimVersion]:
    """Returns the versions in one operator's entry, newest first. Raises ValueError or TypeError if it is malformed."""
    later = dict(entry)
    versions = [_version("v1", {"since": later.pop("since", None)})]
    versions += [_version(name, dict(details)) for name, details in later.items()]
    if len({version.number for version in versions}) < len(versions):
        raise ValueError
    return sorted(versions, key=lambda version: -version.number)


def _version(name: str, details: dict[str, Any]) -> ShimVersion:
    since, arguments = details.pop("since", None), details.pop("new_args", [])
    is_macro = since is None or re.fullmatch(r"TORCH_VERSION(_\d+){3}", since)
    if details or not (is_macro and isinstance(arguments, list) and re.fullmatch(r"v[1-9]\d*", name)):
        raise ValueError
    return ShimVersion(int(name[1:]), tuple(map(str, arguments)), since)


def _bad(message: str, place: Location, hint: str = "") -> CompileError:
    return CompileError(Diagnostic("bad-shim-list", message, place, hint))
