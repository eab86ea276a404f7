"""Removes the folders of the cache that nothing has used for a long time, such as those of an old toolchain."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from schemac.build.locations import PRECOMPILED
from schemac.build.locks import LOCK, locked

_SECONDS_KEPT = 30 * 24 * 60 * 60
_PRECOMPILED_KEPT = 8  # each takes 200 MB or more
_KEY = "[0-9a-f]{20,24}"
_OWN_NAME = re.compile(
    rf"{LOCK}|builds|record|generated|stand_ins|build\.ninja|\.ninja_\w+|objects\.\w+|_C\..+|{_KEY}\.o(\.d|\.log)?"
)


def mark_used(folder: Path) -> None:
    """Notes that a build folder is used now, by setting the modification time of its lock file."""
    with suppress(OSError):  # it may be new, or read-only
        os.utime(folder / LOCK)


def prune(cache: Path) -> None:
    """Removes each build folder in `cache` that has long been unused, and that no process has locked."""
    _prune_precompiled(cache)
    for folder in cache.iterdir():
        with suppress(OSError):  # it is being built in, or is not ours to remove
            if _is_unused(folder) and _is_build_folder(folder):
                with locked(folder, wait=False):
                    if _is_unused(folder):
                        _remove(folder)


def _prune_precompiled(cache: Path) -> None:
    """Removes all but the last used precompiled headers. A compiler that was to use one reads its text instead."""
    with suppress(OSError):  # another process is pruning
        folders = [cache / name for name in os.listdir(cache) if os.path.exists(f"{cache}/{name}/{PRECOMPILED}")]
        by_use = sorted(filter(_is_build_folder, folders), key=lambda folder: (folder / LOCK).stat().st_mtime)
        for folder in by_use[:-_PRECOMPILED_KEPT]:
            (folder / PRECOMPILED).unlink()


def _is_build_folder(folder: Path) -> bool:
    """Whether a folder's name and contents show that schemac made it. SCHEMAC_CACHE may hold other things too."""
    if folder.is_symlink() or not re.fullmatch(_KEY, folder.name):
        return False
    names = os.listdir(folder)
    return LOCK in names and "generated" in names and all(map(_OWN_NAME.fullmatch, names))


def _is_unused(folder: Path) -> bool:
    return time.time() - os.stat(f"{folder}/{LOCK}").st_mtime > _SECONDS_KEPT


def _remove(folder: Path) -> None:
    """Removes a build folder. Its lock file goes last, since another process can build here once that is gone."""
    for path in sorted(folder.iterdir(), key=lambda path: (path.name == LOCK, path.name == "generated")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    folder.rmdir()
