"""Backends: each spells a lowered Library as files."""

from collections.abc import Iterable
from importlib import import_module
from typing import Protocol

from schemac.context import Context
from schemac.diagnostics import did_you_mean
from schemac.ir import Library
from schemac.output import File

DEFAULT_BACKENDS = ("cpp", "cpu", "cuda", "pyi")
BUILT_IN_BACKENDS = (
    *DEFAULT_BACKENDS,
    "python",
    "registration",
    "functionalization",
    "vmap",
    "aoti",
    "declarations",
    "executorch",
)


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def emit(self, library: Library, context: Context) -> Iterable[File]: ...


def backend_named(name: str) -> Backend:
    """Only the backends that a run asks for are imported."""
    if name not in BUILT_IN_BACKENDS:
        hint = did_you_mean(name, BUILT_IN_BACKENDS) or f"there are {', '.join(BUILT_IN_BACKENDS)}"
        raise ValueError(f"unknown backend `{name}`; {hint}")
    backend: Backend = import_module(f"{__name__}.{name}").BACKEND
    return backend
