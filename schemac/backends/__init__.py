"""Backends: each spells a lowered Library as files."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

from schemac.base.output import File

if TYPE_CHECKING:
    from schemac.context import Context
    from schemac.ir import Library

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
    "json",
)


class Backend(Protocol):
    """It may also have `passes`, which run for it alone, a `cache_key`, and `skips`, which `explain` asks."""

    @property
    def name(self) -> str: ...

    def emit(self, library: "Library", context: "Context") -> Iterable[File]: ...
