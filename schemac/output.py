"""Generated files, and writing them without leaving anything half done."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attrs import frozen

from schemac.diagnostics import CompileError, Diagnostic, Location

Stamp = int  # changes whenever the file does; 0 if unknown
_STAGE, _ABANDONED_SECONDS = ".schemac-stage-", 3600


@frozen
class File:
    """`path` is relative to the output folder, with `/` between its parts."""

    path: str
    text: str
    is_shared: bool = False  # other backends may write it too, with the same text


def is_inside_output(path: str) -> bool:
    if "\\" in path or ":" in path or "\0" in path:
        return False
    return {"", ".", ".."}.isdisjoint(path.split("/"))


def stamp_of(status: os.stat_result) -> Stamp:
    """The status time, unlike the modification time, cannot be set back."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@contextmanager
def reporting_failures(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = Location(str(error.filename2 or error.filename or folder))
        raise CompileError(Diagnostic("unwritable-output", f"cannot write here: {error.strerror}", place)) from None


def write_files(files: Mapping[str, str], folder: Path) -> None:
    with reporting_failures(folder):
        write_folders({folder: files})


def write_folders(
    folders: Mapping[Path, Mapping[str, str]],
    inputs: Collection[Path] = (),
    before_moving: Callable[[Mapping[Path, Collection[str]]], None] = lambda changes: None,
) -> dict[Path, dict[str, Stamp]]:
    """Write each folder's files whose content differs. None is touched until all are safely on disk."""
    stamps = {folder: _unchanged(files, folder) for folder, files in folders.items()}
    changes = {
        folder: {path: files[path] for path in files if path not in stamps[folder]} for folder, files in folders.items()
    }
    for folder, changed in changes.items():
        refuse_inputs(changed, folder, inputs)
    with ExitStack() as cleanup:
        staged = {folder: _stage(changed, folder, cleanup) for folder, changed in changes.items() if changed}
        if staged:
            before_moving(changes)
        for folder, (stage, written) in staged.items():
            _move_into(stage, str(folder))
            stamps[folder] |= {path: _stamp_after_move(f"{folder}/{path}", mark) for path, mark in written.items()}
    return stamps


def _unchanged(files: Mapping[str, str], folder: Path) -> dict[str, Stamp]:
    """Raises when a folder or a file is in the way, and so before anything is written."""
    stamps = {}
    for path, text in files.items() if folder.exists() else ():
        with suppress(FileNotFoundError), open(f"{folder}/{path}", "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            if file.read() == encoded(text):
                stamps[path] = stamp_of(status)
    return stamps


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a depfile holds paths, which may be any bytes


def _mark(status: os.stat_result) -> int:
    """What a rename does not change."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))


def _stamp_after_move(path: str, mark: int) -> Stamp:
    """A run beside this one may already have replaced or removed the file."""
    with suppress(FileNotFoundError):
        if _mark(status := os.stat(path)) == mark:
            return stamp_of(status)
    return 0


def refuse_inputs(paths: Collection[str], folder: Path, inputs: Collection[Path]) -> None:
    real_inputs = {Path(os.path.realpath(path)) for path in inputs} if paths else set()
    names = {path.name for path in (*inputs, *real_inputs)}
    for path in paths:
        if path.rpartition("/")[2] in names and Path(os.path.realpath(folder / path)) in real_inputs:
            message = "the output would overwrite this input"
            hint = "choose another place for it"
            raise CompileError(Diagnostic("output-over-input", message, Location(str(folder / path)), hint))


def _stage(files: Mapping[str, str], folder: Path, cleanup: ExitStack) -> tuple[str, dict[str, int]]:
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob(f"{_STAGE}*"):  # of a run that was killed
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                _remove_stage(str(old))
    stage = f"{folder}/{_STAGE}{os.urandom(6).hex()}"
    cleanup.callback(_remove_stage, stage)
    for subfolder in {path.rpartition("/")[0] for path in files}:
        os.makedirs(f"{stage}/{subfolder}", exist_ok=True)
    return stage, {path: _write(f"{stage}/{path}", encoded(text)) for path, text in files.items()}


def _remove_stage(stage: str) -> None:
    import shutil  # slow to import for a run that writes nothing

    shutil.rmtree(stage, ignore_errors=True)


def _write(path: str, content: bytes) -> int:
    """Four system calls, where open() makes seven. PyTorch has 7,000 headers."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
        return _mark(os.fstat(descriptor))
    finally:
        os.close(descriptor)


def _move_into(source: str, target: str) -> None:
    for entry in list(os.scandir(source)):
        destination = f"{target}/{entry.name}"
        if not entry.is_dir():
            os.replace(entry.path, destination)
        elif not _moved_whole(entry.path, destination):
            _move_into(entry.path, destination)


def _moved_whole(folder: str, destination: str) -> bool:
    """A folder that is new moves in one rename, unless a run beside this one makes it first."""
    if os.path.isdir(destination):
        return False
    try:
        os.replace(folder, destination)
    except OSError:
        if not os.path.isdir(destination):
            raise
        return False
    return True
