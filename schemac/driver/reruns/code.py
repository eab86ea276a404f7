"""The code that makes the output: schemac, the libraries under it, and plug-ins."""

import os
import sys
import time
from collections.abc import Sequence

from schemac.base.digests import Stamp, schemac_files, stamp_of

# A file that has changed since then may differ from the code that is running.
_IMPORTED_AT = time.time_ns()
_LIBRARIES = ("attr", "cattrs", "lark", "yaml")


class Code:
    def __init__(self, plugins: Sequence[object]) -> None:
        self._has_plugins = bool(plugins)
        self.files = {path: os.stat(path) for path in schemac_files()}
        described = list(map(_describe, plugins))
        stamps = [(path, stamp_of(status)) for path, status in self.files.items()]
        # None where a plug-in may depend on what we cannot see.
        self.identity = [sys.version, sys.prefix, stamps, described, plugins and sys.path] if all(described) else None

    def modules(self) -> tuple[dict[str, Stamp], bool]:
        """The stamps of other code that was loaded, and whether all code on disk is that which ran."""
        names = list(sys.modules) if self._has_plugins else _LIBRARIES
        paths = [
            _file_of(name) for name in names if name.partition(".")[0] not in sys.stdlib_module_names - {"__main__"}
        ]
        statuses = {path: os.stat(path) for path in paths if os.path.isfile(path)}
        is_settled = all(each.st_ctime_ns < _IMPORTED_AT for each in (*statuses.values(), *self.files.values()))
        return {path: stamp_of(status) for path, status in statuses.items()}, is_settled


def _describe(plugin: object) -> list[str] | None:
    key, class_ = getattr(plugin, "cache_key", None), type(plugin)
    path = getattr(plugin, "__file__", None) or _file_of(class_.__module__)
    return [path, class_.__qualname__, key] if isinstance(key, str) and os.path.isfile(path) else None


def _file_of(module: str) -> str:
    """Through `__dict__`, as some modules import more when an attribute is asked for."""
    path = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return os.path.abspath(path) if isinstance(path, str) else ""
