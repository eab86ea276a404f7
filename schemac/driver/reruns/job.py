"""What a run is asked to do, and what it makes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from schemac.base.diagnostics import Diagnostic

T = TypeVar("T")


class Job(NamedTuple):
    """What a caller asks for: a source, an output folder, and all else that decides the output."""

    source: Path
    library: str | None  # the library name that the user gave, if any; with the source, it decides the author
    folder: Path  # holds the record
    owners: Sequence[str]  # the backends or other parts that run; files that they no longer make are removed
    settings: object  # all else that decides the output, as data for JSON
    plugins: Sequence[object] = ()
    depfile: Path | None = None
    is_stand_in: bool = False  # it may replace its peer's files, and those that schemac made from another source


class Output(NamedTuple):
    """Files that one owner makes for one folder, as their texts by their paths in it."""

    owner: str  # if this is not one of the job's owners, the files are never removed
    folder: Path
    files: Mapping[str, str]
    updates_inputs: bool = False  # the user asked for these files to be rewritten, though the run has read them


class Product(NamedTuple, Generic[T]):
    """All that the compiler gives for a job. `value` is handed back to the caller of `update`."""

    value: T
    outputs: Sequence[Output]
    diagnostics: tuple[Diagnostic, ...]
    protected: Sequence[Path]  # files of the user's that were not read, but must not be replaced or removed either
