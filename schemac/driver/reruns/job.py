"""What a run is asked to do, and what it makes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from schemac.base.diagnostics import Diagnostic

T = TypeVar("T")


class Job(NamedTuple):
    source: Path
    library: str | None  # with the source, it tells this job's files from those of others
    folder: Path  # holds the record
    owners: Sequence[str]  # the backends or other parts that run; each gives up the files that it no longer makes
    settings: object  # all else that decides the output, as data for JSON
    plugins: Sequence[object] = ()
    depfile: Path | None = None
    is_stand_in: bool = False  # it takes over what its peer wrote, or it wrote itself from another source


class Output(NamedTuple):
    owner: str  # a file of any but the job's owners is never removed
    folder: Path
    files: Mapping[str, str]
    updates_inputs: bool = False  # the user asked for these files to be rewritten, though the run has read them


class Product(NamedTuple, Generic[T]):
    value: T
    outputs: Sequence[Output]
    diagnostics: tuple[Diagnostic, ...]
    protected: Sequence[Path]  # the user's files, beyond those that were read
