"""Staging folders: hidden folders in an output folder, where a run prepares its files.

A run holds a lock on a file in its staging folder. The system releases the lock however the run ends, so a staging
folder that can be locked was left by a run that was killed.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".schemac-stage-"
_ABANDONED_SECONDS = 3600  # on a file system without locks


@contextmanager
def staging_folder(folder: Path) -> Iterator[str]:
    """Makes a staging folder in `folder`, and removes it afterwards."""
    while True:  # Another run may take a new staging folder for abandoned, in the moment before it is locked.
        stage = f"{folder}/{_PREFIX}{os.urandom(6).hex()}"
        try:
            os.makedirs(stage)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(folder)) from None
        try:
            if (lock := _claim(stage)) is not None:
                try:
                    yield stage
                finally:
                    os.close(lock)
                return
        finally:
            _remove(stage)


def clear_abandoned(folder: Path) -> None:
    """Removes the staging folders of runs that were killed. One that cannot be removed does no harm."""
    with suppress(OSError):
        for stage in [f"{folder}/{name}" for name in os.listdir(folder) if name.startswith(_PREFIX)]:
            with suppress(OSError):
                _remove_if_abandoned(stage)


def _claim(stage: str) -> int | None:
    """Locks a new staging folder. Returns the lock's descriptor, or None if another run is removing the folder."""
    try:
        lock = _open_lock(stage)
    except FileNotFoundError:
        return None
    if _try_lock(lock, if_unsupported=True) and os.path.exists(f"{stage}/lock"):
        return lock
    os.close(lock)
    return None


def _remove_if_abandoned(stage: str) -> None:
    if os.path.islink(stage):
        return
    is_old = time.time() - os.stat(stage).st_mtime > _ABANDONED_SECONDS
    lock = _open_lock(stage)
    try:
        if not _try_lock(lock, if_unsupported=is_old):
            return
        _remove(stage)
    finally:
        os.close(lock)
    _remove(stage)  # NFS and Windows keep a file for as long as it is open


def _open_lock(stage: str) -> int:
    return os.open(f"{stage}/lock", os.O_RDWR | os.O_CREAT, 0o666)


def _try_lock(descriptor: int, if_unsupported: bool) -> bool:
    """Takes a lock without waiting, and returns whether it got it, or `if_unsupported` where there are no locks."""
    if sys.platform == "win32":
        return if_unsupported
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return if_unsupported
    return True


def _remove(stage: str) -> None:
    import shutil  # slow to import for a run that writes nothing

    shutil.rmtree(stage, ignore_errors=True)
