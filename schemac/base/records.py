"""Records: the JSON files in which a cache notes what it has made.

Each starts with a checksum, so a record that is damaged, half written or of another format reads as absent. That only
costs the work that the record would have saved.
"""

import json
from pathlib import Path
from typing import Any

from schemac.base.digests import checksum

_FORMAT = b"schemac run 1"


def record_text(data: object) -> str:
    """Returns the text of a record: a line with the format and the checksum, and then `data` as JSON."""
    body = json.dumps(data)
    return f"{_head(body.encode()).decode()}\n{body}"


def write_record(path: Path, data: object) -> None:
    path.write_text(record_text(data), encoding="ascii")


def read_record(path: str | Path) -> Any:
    """Returns the data of a record, or None if there is no whole record at `path`."""
    try:
        with open(path, "rb") as file:
            head, body = file.readline().strip(), file.read()
    except OSError:
        return None
    return json.loads(body) if head == _head(body) else None


def _head(body: bytes) -> bytes:
    return b"%s %d" % (_FORMAT, checksum(body))
