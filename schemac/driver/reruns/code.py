"""Tells whether the code that makes the output has changed: schemac, the libraries that it uses, and plug-ins."""

import os
import sys
import time
from collections.abc import Sequence

from schemac.base.digests import Stamp, schemac_files, stamp_of

# A file that has changed since schemac was imported may differ from the code that is running.
_IMPORTED_AT = time.time_ns()
_LIBRARIES = ("attr", "cattrs", "lark", "yaml")


class Code:
    """The code that a run uses.

    `files` holds the status of each of schemac's own files. `identity` is data that changes when they, the interpreter
    or a plug-in do.
    """

    def __init__(self, plugins: Sequence[object]) -> None:
        self._has_plugins = bool(plugins)
        self.files = {path: os.stat(path) for path in schemac_files()}
        described = list(map(_describe, plugins))
        stamps = [(path, stamp_of(status)) for path, status in self.files.items()]
        # It is None if a plug-in cannot be described, since its output may then depend on anything.
        self.identity = [sys.version, sys.prefix, stamps, described, plugins and sys.path] if all(described) else None

    def modules(self) -> tuple[dict[str, Stamp], bool]:
        """Returns the stamps of imported modules that may affect the output, and whether the code on disk is what ran.

        With plug-ins, every module outside the standard library counts. Without them, only schemac's libraries do.
        """
        names = list(sys.modules) if self._has_plugins else _LIBRARIES
        paths = [
            _file_of(name) for name in names if name.partition(".")[0] not in sys.stdlib_module_names - {"__main__"}
        ]
        statuses = {path: os.stat(path) for path in paths if os.path.isfile(path)}
        is_settled = all(status.st_ctime_ns < _IMPORTED_AT for status in (*statuses.values(), *self.files.values()))
        return {path: stamp_of(status) for path, status in statuses.items()}, is_settled


def _describe(plugin: object) -> list[str] | None:
    """Returns a plug-in's file, class name and `cache_key`, or None if it has no file or no such key."""
    key, class_ = getattr(plugin, "cache_key", None), type(plugin)
    path = getattr(plugin, "__file__", None) or _file_of(class_.__module__)
    return [path, class_.__qualname__, key] if isinstance(key, str) and os.path.isfile(path) else None


def _file_of(module: str) -> str:
    """Returns the path of an imported module's file, or "" if it has none.

    It reads `__dict__`, because some modules import more when they are asked for an attribute.
    """
    path = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return os.path.abspath(path) if isinstance(path, str) else ""
