"""Writes the CMake lists of `--output-dependencies`, which tell a build what files will be generated."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING

from schemac.context import Context

if TYPE_CHECKING:
    from schemac.context.aten import AtenContext

_SPECIAL = re.compile(r'["\\$;]')


def cmake_lists(
    paths: Iterable[str], install_dir: str, name: str, devices: Collection[str], context: "AtenContext"
) -> dict[str, str]:
    """Returns the text of each CMake list of `schemac aten`, by its file name.

    Each path under `ATen/` goes into the first of the profile's lists whose pattern it matches, or else into the main
    list, `name`. The other lists have a prefix before that name, and each sets a variable that is named after its file.
    """
    unbuilt = {f"{device}_" for device in context.profile.device_keys if device not in devices}
    patterns = {
        prefix: re.compile(text) for prefix, text in context.profile.cmake_lists.items() if prefix not in unbuilt
    }
    patterns[""] = re.compile("")
    lists: dict[str, list[str]] = {prefix: [] for prefix in patterns}
    for path in [path for path in paths if path.startswith("ATen/")]:
        prefix = next(prefix for prefix, pattern in patterns.items() if pattern.search(path))
        lists[prefix].append(path.removeprefix("ATen/"))
    stem = PurePath(name).stem
    return {prefix + name: cmake_list(prefix + stem, install_dir, listed, context) for prefix, listed in lists.items()}


def cmake_list(variable: str, install_dir: str, paths: Iterable[str], context: Context) -> str:
    """Returns a CMake script that sets `variable` to the sorted paths, each under `install_dir`."""
    folder = _escaped(PurePath(install_dir, "_").as_posix()[:-1])
    lines = [f'    "{folder}{path}"\n' for path in sorted(paths)]
    return f'# {context.banner}\nset("{_escaped(variable)}"\n{"".join(lines)})\n'


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
