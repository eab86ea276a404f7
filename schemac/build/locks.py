"""The lock that lets one process at a time work in a build folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK = "lock"


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[int]:
    """Holds the folder's lock, and yields its file descriptor. Without `wait`, a lock in use raises BlockingIOError.

    The system releases the lock when its last holder ends, however that happens.
    """
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LOCK).open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink:  # otherwise the folder was pruned while this process waited
                yield file.fileno()
                return
