"""What a run read and wrote. A record that is lost or damaged only costs a run."""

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
    author: str
    outputs: Entries
    key: str | None = None  # of the settings and the code; None if no run may rely on this one
    answers: Sequence[tuple[inputs.Question, str]] = ()
    modules: Mapping[str, Stamp] = {}
    diagnostics: tuple[Diagnostic, ...] = ()
    source: str = ""  # this and the output folders are relative to the folder that holds the record
    folders: Sequence[str] = ()
    written_at: int = 0

    def is_current(self, folder: str) -> bool:
        try:
            return (
                all(digest(inputs.ask(*question)) == answer for question, answer in self.answers)
                and all(stamp_of(os.stat(path)) == stamp for path, stamp in self.modules.items())
                and all(self._are_whole(entries, folder) for entries in self.outputs.values())
            )
        except OSError:
            return False

    def _are_whole(self, entries: list[tuple[str, int, Stamp]], folder: str) -> bool:
        """A file of the same tick of the clock as the record could have changed and kept its stamp, so it is read."""
        for path, sum_, stamp in entries:
            status = os.stat(path := f"{folder}/{path}")
            if (stamp_of(status) != stamp or status.st_ctime_ns >= self.written_at) and not holds(path, sum_):
                return False
        return True


def holds(path: str, sum_: int) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return checksum(file.read()) == sum_
    except OSError:
        return False


def run_text(record: Record) -> str:
    diagnostics, places = list(map(asdict, record.diagnostics)), {"source": record.source, "folders": record.folders}
    return record_text([record.author, record.outputs, record.key, record.answers, record.modules, diagnostics, places])


def read_run(path: str) -> Record | None:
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
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return list(filter(None, [read_run(f"{folder}/{name}") for name in names if name.endswith(".run")]))


def _diagnostic(fields: dict[str, Any]) -> Diagnostic:
    places: dict[str, Any] = {key: fields[key] and Location(**fields[key]) for key in ("location", "related")}
    return Diagnostic(**fields | places)
