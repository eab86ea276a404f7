"""Tells whether the files of a build have changed.

A file's fingerprint is the digest of its content, or None if it cannot be read. A modification time alone is never
trusted to say that a file is unchanged.
"""

import os
import time
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from schemac.base.digests import Stamp, digest, file_digest, schemac_files, stamp_of

_CLOCK_TICK_NS = 2 * 10**9  # of the coarsest file systems


def of_files(paths: Iterable[str | Path]) -> dict[str, str | None]:
    """Returns the fingerprint of each file, by its path."""
    return {str(path): file_digest(path) for path in paths}


def still_hold(fingerprints: Mapping[str, str | None]) -> bool:
    """Whether each file still has its fingerprint. This reads the files."""
    return all(file_digest(path) == fingerprint for path, fingerprint in fingerprints.items())


def with_stamps(fingerprints: Mapping[str, str | None]) -> list[tuple[str, str | None, Stamp | None]]:
    """Adds to each fingerprint the file's stamp, with which `are_current` need not read the file again.

    A file that has just changed gets none, as it could change again within the same tick of the clock.
    """
    settled = time.time_ns() - _CLOCK_TICK_NS
    rows = []
    for path, fingerprint in fingerprints.items():
        current = stamp(path)
        is_reliable = file_digest(path) == fingerprint and untouched_since(settled, [path])
        rows.append((path, fingerprint, current if is_reliable else None))
    return rows


def are_current(rows: Iterable[tuple[str, str | None, Stamp | None]]) -> bool:
    """Whether the files in rows from `with_stamps` are unchanged. A file that still has its stamp is not read."""
    return all(
        (known is not None and stamp(path) == known) or file_digest(path) == fingerprint
        for path, fingerprint, known in rows
    )


def stamp(path: str) -> Stamp | None:
    """Returns a number that changes whenever the file is written or replaced, or None if there is no file."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def untouched_since(nanoseconds: int, paths: Iterable[str | Path]) -> bool:
    """Whether all files exist, and last changed before the given time.

    This goes by the time of the last status change, which unlike the modification time cannot be set back.
    """
    return all(os.path.exists(path) and os.stat(path).st_ctime_ns < nanoseconds for path in paths)


@cache
def of_schemac() -> str:
    """Returns a digest of schemac's own files. It is taken once, as a process keeps the code that it has imported."""
    return digest(list(map(file_digest, schemac_files())))
