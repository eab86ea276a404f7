"""Changes to output folders that are all undone if one of them fails."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Self

from schemac.base.digests import Stamp, stamp_of
from schemac.base.output.staging import clear_abandoned, staging_folder

_Identity = int  # like a file's stamp, but a rename does not change it


def encoded(text: str) -> bytes:
    """Returns the bytes that a text is written as."""
    return text.encode(errors="surrogateescape")  # a depfile holds paths, which may be any bytes


class Transaction:
    """A context manager that writes and removes files. If its block raises, every change is undone.

    New files are written to a staging folder and then renamed into place, so none is ever seen half written. The files
    that they replace wait in the staging folder until the block ends, so they can be put back with their modification
    times.
    """

    def __init__(self) -> None:
        self._stages: dict[Path, str] = {}
        self._open_stages = ExitStack()
        self._names = count()
        self._undo: list[Callable[[], object]] = []
        self._new_folders: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._open_stages:
            for step in reversed(self._undo) if failure else ():
                with suppress(OSError):
                    step()
        for folder in reversed(self._new_folders) if failure else ():
            with suppress(OSError):
                folder.rmdir()

    def write(self, folders: Mapping[Path, Mapping[str, str]]) -> dict[Path, dict[str, Stamp]]:
        """Writes each folder's files and returns their stamps. None is moved into place until all are on disk."""
        for folder in folders:
            clear_abandoned(folder)
        staged = {folder: self._stage(files, folder) for folder, files in folders.items() if files}
        stamps: dict[Path, dict[str, Stamp]] = {folder: {} for folder in folders}
        for folder, (draft, written) in staged.items():
            self._move_into(draft, folder, "", written)
            stamps[folder] = {path: _stamp_if_same(f"{folder}/{path}", written[path]) for path in written}
        return stamps

    def remove(self, folder: Path, path: str) -> None:
        """Removes a file by moving it to the staging folder, from where it can be put back."""
        file, kept = f"{folder}/{path}", self._unused_name(folder)
        self._undo.append(partial(os.rename, kept, file))
        try:
            os.rename(file, kept)
        except FileNotFoundError:
            pass  # another run has just removed it
        except OSError as error:
            raise OSError(error.errno, error.strerror, file) from None

    def _unused_name(self, folder: Path) -> str:
        """Returns a new path in the staging folder of `folder`, and makes that staging folder on first use."""
        if folder not in self._stages:
            missing = takewhile(lambda parent: not os.path.lexists(parent), (folder, *folder.parents))
            self._new_folders += reversed(list(missing))
            self._stages[folder] = self._open_stages.enter_context(staging_folder(folder))
        return f"{self._stages[folder]}/{next(self._names)}"

    def _stage(self, files: Mapping[str, str], folder: Path) -> tuple[str, dict[str, _Identity]]:
        """Writes files into a new draft folder in the staging folder. Returns its path, and the files' identities."""
        draft = self._unused_name(folder)
        for subfolder in {path.rpartition("/")[0] for path in files}:
            os.makedirs(f"{draft}/{subfolder}", exist_ok=True)
        return draft, {path: _write(f"{draft}/{path}", encoded(text)) for path, text in files.items()}

    def _move_into(self, draft: str, folder: Path, prefix: str, written: Mapping[str, _Identity]) -> None:
        """Moves all that lies under `prefix` in a draft folder to the same paths in `folder`."""
        for entry in list(os.scandir(f"{draft}/{prefix}")):
            path = prefix + entry.name
            if not entry.is_dir():
                self._move_file(entry.path, folder, path, written[path])
            elif not self._moved_whole(entry.path, folder, path, written):
                self._move_into(draft, folder, f"{path}/", written)

    def _move_file(self, source: str, folder: Path, path: str, identity: _Identity) -> None:
        destination, kept = f"{folder}/{path}", self._unused_name(folder)
        existed = _keep(destination, kept)
        self._undo.append(partial(_take_back, destination, identity, kept if existed else None))
        os.replace(source, destination)

    def _moved_whole(self, source: str, folder: Path, path: str, written: Mapping[str, _Identity]) -> bool:
        """Moves a new subfolder into place with one rename. Returns False if the destination is already a folder."""
        destination = f"{folder}/{path}"
        if os.path.isdir(destination):
            return False
        self._undo.append(partial(_take_back_folder, folder, path, written))
        try:
            os.replace(source, destination)
        except OSError:
            if not os.path.isdir(destination):
                raise
            return False
        return True


def _identity_of(status: os.stat_result) -> _Identity:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))


def _stamp_if_same(path: str, identity: _Identity) -> Stamp:
    """Returns the stamp of a file that this run wrote, or 0 if another run has since replaced or removed it."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return 0
    return stamp_of(status) if _identity_of(status) == identity else 0


def _write(path: str, content: bytes) -> _Identity:
    """Writes a new file, and returns its identity.

    This takes four system calls where `open()` takes seven, which counts for PyTorch's 7,000 headers.
    """
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
        return _identity_of(os.fstat(descriptor))
    finally:
        os.close(descriptor)


def _keep(path: str, kept: str) -> bool:
    """Makes the file at `path` available at `kept` too, and returns whether there is such a file."""
    try:
        os.link(path, kept)
    except FileNotFoundError:
        return False
    except OSError:  # the file system has no hard links, or the file is another user's
        import shutil

        shutil.copy2(path, kept)
    return True


def _take_back(path: str, identity: _Identity, kept: str | None) -> None:
    """Undoes the writing of one file, unless another run has written it since."""
    if not _stamp_if_same(path, identity):
        return
    if kept:
        os.replace(kept, path)
    else:
        os.unlink(path)


def _take_back_folder(folder: Path, subfolder: str, written: Mapping[str, _Identity]) -> None:
    """Undoes the writing of a new folder file by file, since another run may have added to it."""
    for path, identity in written.items():
        if path.startswith(f"{subfolder}/"):
            _take_back(f"{folder}/{path}", identity, None)
    for parent, _, _ in os.walk(folder / subfolder, topdown=False):
        with suppress(OSError):
            os.rmdir(parent)
