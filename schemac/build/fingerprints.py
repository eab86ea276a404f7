"""Files by their content. A modification time is never trusted to say that a file is unchanged."""

import hashlib
import json
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

_CLOCK_TICK_NS = 2 * 10**9  # of the coarsest file systems


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode(errors="backslashreplace")).hexdigest()[:24]


def of_file(path: str | Path) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return None


def of_files(paths: Iterable[str | Path]) -> dict[str, str | None]:
    return {str(path): of_file(path) for path in paths}


def still_hold(fingerprints: Mapping[str, str | None]) -> bool:
    return all(of_file(path) == fingerprint for path, fingerprint in fingerprints.items())


def with_statuses(fingerprints: Mapping[str, str | None]) -> list[tuple[str, str | None, int | None]]:
    """Adds to each fingerprint the file's status, with which `are_current` need not read the file again.

    A file that has just changed gets none, as it could change again within the same tick of the clock.
    """
    settled = time.time_ns() - _CLOCK_TICK_NS
    rows = []
    for path, fingerprint in fingerprints.items():
        status = _status(path)
        is_reliable = of_file(path) == fingerprint and untouched_since(settled, [path])
        rows.append((path, fingerprint, status if is_reliable else None))
    return rows


def are_current(rows: Iterable[tuple[str, str | None, int | None]]) -> bool:
    return all(
        (status is not None and _status(path) == status) or of_file(path) == fingerprint
        for path, fingerprint, status in rows
    )


def _status(path: str) -> int | None:
    """A number that changes whenever the file does, since each write sets the status time."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def untouched_since(nanoseconds: int, paths: Iterable[str | Path]) -> bool:
    """The status time, unlike the modification time, cannot be set back."""
    return all(os.path.exists(path) and os.stat(path).st_ctime_ns < nanoseconds for path in paths)


def of_schemac() -> str:
    """Its version says nothing of a checkout that is being worked on."""
    root = Path(__file__).parent.parent
    folders = sorted((folder, sorted(names)) for folder, _, names in os.walk(root) if "__pycache__" not in folder)
    return digest([of_file(f"{folder}/{name}") for folder, names in folders for name in names])


def read_record(path: Path) -> Any:
    """None if it is absent or damaged, which only costs a build."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def write_record(path: Path, record: object) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(record))
    draft.replace(path)
