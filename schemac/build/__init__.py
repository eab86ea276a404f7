"""Builds a user's library and imports it. This is the only part of schemac that needs PyTorch."""

import importlib.util
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from schemac.build.cache import Entry

# The package folder and the module of each loaded library, by its name. The module is None if its import failed after
# its operators were registered. This is global because a process has only one PyTorch dispatcher.
_loaded: dict[str, tuple[Path, Any]] = {}
_loading = threading.RLock()


def load(
    source: str | os.PathLike[str],
    *,
    cxx_flags: Sequence[str] = (),
    cuda_flags: Sequence[str] = (),
    link_flags: Sequence[str] = (),
    profile: str | os.PathLike[str] | None = None,
    stub: bool = True,
    quiet: bool = False,
) -> Any:
    """Generates, builds and imports a library, and returns its module. A cached build is used if there is one.

    Afterwards `import <library>` gives the same module, unless another module already has that name. With `stub`,
    `<library>.pyi` is kept beside `source`, so that type checkers know the library. Raises CompileError for a mistake
    in the YAML or the C++.
    """
    path = Path(source).absolute()
    if importlib.util.find_spec("torch") is None:
        raise _error("no-pytorch", "loading a library needs PyTorch, which is not installed", path)
    from schemac.build.cache import Cache
    from schemac.build.stubs import keep_stubs
    from schemac.build.toolchain import Flags

    flags = Flags.of(cxx_flags, cuda_flags, link_flags)
    cache = Cache(path.parent.resolve() / path.name, flags, Path(profile).resolve() if profile else None)
    with _loading:
        try:
            entry = cache.find() or cache.build(quiet)
        except OSError as error:
            hint = "SCHEMAC_CACHE names the folder in which libraries are built"
            raise _error("build-failed", str(error), path, hint) from None
        for warning in entry.warnings:
            warnings.warn(warning, stacklevel=2)
        if stub:
            keep_stubs(entry.package, path.parent)
        return _module(entry, path)


def _module(entry: "Entry", source: Path) -> Any:
    """Imports a built library, or returns its module if this process has already imported the same build."""
    if entry.name in _loaded:
        package, module = _loaded[entry.name]
        if package == entry.package and module is not None:
            return module
        state = "failed to load" if module is None else "was loaded from other files or flags"
        message = f"`{entry.name}` {state} in this process, and PyTorch cannot unload operators"
        raise _error("already-loaded", message, source, "restart Python; the new build is cached")
    name = _module_name(entry.name)
    spec = importlib.util.spec_from_file_location(name, entry.package / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException as error:
        del sys.modules[name]
        if f"{name}._C" in sys.modules:  # the operators are registered, and then the user's Python failed
            _loaded[entry.name] = entry.package, None
        elif isinstance(error, ImportError):
            raise _error("load-failed", str(error), source) from None
        raise
    _loaded[entry.name] = entry.package, module
    return module


def _module_name(library: str) -> str:
    """Returns the name to import a library under: its own, unless another module has that name.

    A package often loads a library of its own name, and must not be hidden by it.
    """
    is_taken = library in sys.modules or getattr(importlib.util.find_spec(library), "origin", None)
    return f"_{library}_operators" if is_taken else library


def _error(code: str, message: str, source: Path, hint: str = "") -> Exception:
    from schemac.base.diagnostics import CompileError, Diagnostic, Location

    return CompileError(Diagnostic(code, message, Location(str(source)), hint))
