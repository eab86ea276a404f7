"""The record of what a run read and wrote. If it is lost or damaged, the next run compiles again."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attrs import asdict

from schemac.base import inputs
from schemac.base.diagnostics import Diagnostic, Location
from schemac.base.digests import Stamp, checksum, digest, stamp_of
from schemac.base.records import read_record, record_text

# Owner -> the path, checksum and stamp of each of its files.
Entries = dict[str, list[tuple[str, int, Stamp]]]


class Record(NamedTuple):
    """What one run read and wrote, with the warnings to repeat when a later run has nothing to do."""

    author: str
    outputs: Entries
    key: str | None = None  # a digest of the settings and the code; None if the next run must compile in any case
    answers: Sequence[tuple[inputs.Question, str]] = ()  # each question about the inputs, and its answer's digest
    modules: Mapping[str, Stamp] = {}  # the files of libraries and plug-ins
    diagnostics: tuple[Diagnostic, ...] = ()
    source: str = ""  # this and the output folders are relative to the job's folder
    folders: Sequence[str] = ()
    written_at: int = 0  # the status time of the record's file, in nanoseconds

    def is_current(self, folder: str) -> bool:
        """Whether all inputs, modules and outputs are as they were recorded. `folder` is the job's folder."""
        try:
            return (
                all(digest(inputs.ask(*question)) == answer for question, answer in self.answers)
                and all(stamp_of(os.stat(path)) == stamp for path, stamp in self.modules.items())
                and all(self._are_whole(entries, folder) for entries in self.outputs.values())
            )
        except OSError:
            return False

    def _are_whole(self, entries: list[tuple[str, int, Stamp]], folder: str) -> bool:
        """Whether output files still have their recorded content.

        A file is read if its stamp differs, or if it is not older than the record: within one tick of the clock, it
        could have changed and kept its stamp.
        """
        for path, sum_, stamp in entries:
            status = os.stat(path := f"{folder}/{path}")
            may_differ = stamp_of(status) != stamp or status.st_ctime_ns >= self.written_at
            if may_differ and not has_checksum(path, sum_):
                return False
        return True


def has_checksum(path: str, sum_: int) -> bool:
    """Whether a file can be read, and its content has the given checksum."""
    try:
        with open(path, "rb", buffering=0) as file:
            return checksum(file.read()) == sum_
    except OSError:
        return False


def run_text(record: Record) -> str:
    """Returns the text of a record's file."""
    diagnostics, places = list(map(asdict, record.diagnostics)), {"source": record.source, "folders": record.folders}
    return record_text([record.author, record.outputs, record.key, record.answers, record.modules, diagnostics, places])


def read_run(path: str) -> Record | None:
    """Returns the record in a file, or None if that is missing or damaged."""
    try:
        written_at = os.stat(path).st_ctime_ns  # before reading, so that a newer record is trusted less, never more
    except OSError:
        return None
    if (data := read_record(path)) is None:
        return None
    author, outputs, key, answers, modules, diagnostics, places = data
    warnings = tuple(map(_diagnostic, diagnostics))
    return Record(author, outputs, key, answers, modules, warnings, **places or {}, written_at=written_at)


def records_in(folder: str) -> list[Record]:
    """Returns all undamaged records in a `.schemac` folder."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return list(filter(None, [read_run(f"{folder}/{name}") for name in names if name.endswith(".run")]))


def _diagnostic(fields: dict[str, Any]) -> Diagnostic:
    places: dict[str, Any] = {key: fields[key] and Location(**fields[key]) for key in ("location", "related")}
    return Diagnostic(**fields | places)
