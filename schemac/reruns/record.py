"""What a run read and wrote. A record that is lost or damaged only costs a run."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attrs import asdict

from schemac import inputs
from schemac.diagnostics import Diagnostic, Location
from schemac.output import Stamp, stamp_of

# Owner -> the path, checksum and stamp of each of its files.
Entries = dict[str, list[tuple[str, int, Stamp]]]
_FORMAT = b"schemac run 1"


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


def digest(value: object) -> str:
    content = value if isinstance(value, bytes) else json.dumps(value, default=os.fspath).encode()
    return hashlib.sha256(content).hexdigest()[:20]


def checksum(content: bytes) -> int:
    """For outputs, which are large, and change only by accident."""
    return len(content) << 32 | zlib.crc32(content)


def holds(path: str, sum_: int) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return checksum(file.read()) == sum_
    except OSError:
        return False


def record_text(record: Record) -> str:
    diagnostics, places = list(map(asdict, record.diagnostics)), {"source": record.source, "folders": record.folders}
    body = json.dumps([record.author, record.outputs, record.key, record.answers, record.modules, diagnostics, places])
    return f"{_head(body.encode()).decode()}\n{body}"


def read_record(path: str) -> Record | None:
    try:
        with open(path, "rb") as file:
            head, body, written_at = file.readline().strip(), file.read(), os.fstat(file.fileno()).st_ctime_ns
    except OSError:
        return None
    if head != _head(body):
        return None
    author, outputs, key, answers, modules, diagnostics, places = json.loads(body)
    warnings = tuple(map(_diagnostic, diagnostics))
    return Record(author, outputs, key, answers, modules, warnings, **places or {}, written_at=written_at)


def records_in(folder: str) -> list[Record]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return list(filter(None, [read_record(f"{folder}/{name}") for name in names if name.endswith(".run")]))


def _head(body: bytes) -> bytes:
    return b"%s %d" % (_FORMAT, checksum(body))


def _diagnostic(fields: dict[str, Any]) -> Diagnostic:
    places: dict[str, Any] = {key: fields[key] and Location(**fields[key]) for key in ("location", "related")}
    return Diagnostic(**fields | places)
