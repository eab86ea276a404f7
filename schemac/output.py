"""Generated files, and writing them without leaving anything half done."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path

from attrs import frozen

from schemac.diagnostics import CompileError, Diagnostic, Location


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


def write_files(files: Mapping[str, str], folder: Path, inputs: Collection[Path] = ()) -> None:
    write_folders({folder: files}, inputs)


def write_folders(folders: Mapping[Path, Mapping[str, str]], inputs: Collection[Path] = ()) -> None:
    """Write each folder's files whose content differs. None is touched until all are safely on disk."""
    folder = Path()
    try:
        changes, stages = {}, {}
        for folder, files in folders.items():
            if changed := _changed(files, folder):
                _refuse_inputs(changed, folder, inputs)
                changes[folder] = changed
        with ExitStack() as cleanup:
            for folder, changed in changes.items():
                stages[folder] = _stage(changed, folder, cleanup)
            for folder, stage in stages.items():
                _move_into(stage, str(folder))
    except OSError as error:
        place = Location(str(error.filename2 or error.filename or folder))
        raise CompileError(Diagnostic("unwritable-output", f"cannot write here: {error.strerror}", place)) from None


def _changed(files: Mapping[str, str], folder: Path) -> Mapping[str, str]:
    if not folder.exists():
        return files
    return {path: text for path, text in files.items() if not _holds(f"{folder}/{path}", text.encode())}


def _holds(path: str, content: bytes) -> bool:
    """Raises when a folder or a file is in the way, and so before anything is written."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read() == content
    except FileNotFoundError:
        return False


def _refuse_inputs(paths: Collection[str], folder: Path, inputs: Collection[Path]) -> None:
    names = {path.name for path in inputs} | {path.resolve().name for path in inputs}
    real_inputs = {path.resolve() for path in inputs}
    for path in paths:
        if path.rpartition("/")[2] in names and (folder / path).resolve() in real_inputs:
            message = "the output would overwrite this input"
            hint = "choose another output folder"
            raise CompileError(Diagnostic("output-over-input", message, Location(str(folder / path)), hint))


def _stage(files: Mapping[str, str], folder: Path, cleanup: ExitStack) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    stage = tempfile.mkdtemp(prefix=".schemac-", dir=folder)
    cleanup.callback(shutil.rmtree, stage, ignore_errors=True)
    for subfolder in {path.rpartition("/")[0] for path in files}:
        os.makedirs(f"{stage}/{subfolder}", exist_ok=True)
    for path, text in files.items():
        _write(f"{stage}/{path}", text.encode())
    return stage


def _write(path: str, content: bytes) -> None:
    """Three system calls, where open() makes six. PyTorch has 7,000 headers."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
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
