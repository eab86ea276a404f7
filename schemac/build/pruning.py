"""Removes the folders of the cache that nothing has used for a long time, such as those of an old toolchain."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from schemac.build.locks import LOCK, locked

_SECONDS_KEPT = 30 * 24 * 60 * 60
_KEY = "[0-9a-f]{24}"
_OWN_NAME = re.compile(
    rf"{LOCK}|builds|generated|build\.ninja|\.ninja_\w+|objects\.(json|draft)|_C\..+|{_KEY}\.o(\.d|\.log)?"
)


def mark_used(folder: Path) -> None:
    """A folder's last use is the modification time of its lock."""
    with suppress(OSError):  # it may be new, or read-only
        os.utime(folder / LOCK)


def prune(cache: Path) -> None:
    for folder in cache.iterdir():
        with suppress(OSError):  # it is being built in, or is not ours to remove
            if _is_build_folder(folder) and _is_unused(folder):
                with locked(folder, wait=False):
                    if _is_unused(folder):
                        _remove(folder)


def _is_build_folder(folder: Path) -> bool:
    """SCHEMAC_CACHE may name a folder that holds other things too."""
    if folder.is_symlink() or not re.fullmatch(_KEY, folder.name):
        return False
    names = os.listdir(folder)
    return LOCK in names and "generated" in names and all(map(_OWN_NAME.fullmatch, names))


def _is_unused(folder: Path) -> bool:
    return time.time() - (folder / LOCK).stat().st_mtime > _SECONDS_KEPT


def _remove(folder: Path) -> None:
    """The lock goes last, since another process can start to build here as soon as it is gone."""
    for path in sorted(folder.iterdir(), key=lambda path: (path.name == LOCK, path.name == "generated")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    folder.rmdir()
