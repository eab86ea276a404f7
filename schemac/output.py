"""Generated files, and writing them without leaving anything half done."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from attrs import frozen

from schemac.diagnostics import CompileError, Diagnostic, Location


@frozen
class File:
    """`path` is relative to the output folder, with `/` between its parts."""

    path: str
    text: str


def is_inside_output(path: str) -> bool:
    if "\\" in path or ":" in path or "\0" in path:
        return False
    return {"", ".", ".."}.isdisjoint(path.split("/"))


def write_files(files: Mapping[str, str], folder: Path, inputs: Collection[Path] = ()) -> None:
    """Write the files whose content differs. None is touched until all are safely on disk."""
    try:
        changed = _changed(files, folder)
        _refuse_inputs(changed, folder, inputs)
        if changed:
            folder.mkdir(parents=True, exist_ok=True)
            _stage_and_move(changed, folder)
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


def _stage_and_move(files: Mapping[str, str], folder: Path) -> None:
    stage = tempfile.mkdtemp(prefix=".schemac-", dir=folder)
    try:
        for subfolder in {path.rpartition("/")[0] for path in files}:
            os.makedirs(f"{stage}/{subfolder}", exist_ok=True)
        for path, text in files.items():
            _write(f"{stage}/{path}", text.encode())
        _move_into(stage, str(folder))
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _write(path: str, content: bytes) -> None:
    """Three system calls, where open() makes six. PyTorch has 7,000 headers."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)


def _move_into(source: str, target: str) -> None:
    """A folder that is new moves whole, in one rename."""
    for entry in list(os.scandir(source)):
        destination = f"{target}/{entry.name}"
        if entry.is_dir() and os.path.isdir(destination):
            _move_into(entry.path, destination)
        else:
            os.replace(entry.path, destination)
