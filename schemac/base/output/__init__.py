"""Generated files: comparing them with what an output folder holds, and writing those that differ."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from attrs import frozen

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.digests import Stamp, stamp_of
from schemac.base.output.transaction import Transaction, encoded


@frozen
class File:
    """A generated file. `path` is relative to the output folder, with `/` between its parts."""

    path: str
    text: str
    is_shared: bool = False  # other backends may write it too, with the same text


class Comparison(NamedTuple):
    """The difference between the files that a run makes and those in a folder. Each key is a path in the folder."""

    unchanged: dict[str, Stamp]
    changed: dict[str, str]  # the text to write
    replaced: dict[str, bytes]  # the present content of those changed files that exist


def is_inside_output(path: str) -> bool:
    """Whether a path is a plain relative one, which cannot lead out of the output folder on any system."""
    if "\\" in path or ":" in path or "\0" in path:
        return False
    return {"", ".", ".."}.isdisjoint(path.split("/"))


@contextmanager
def reporting_failures(folder: Path) -> Iterator[None]:
    """Turns an OSError in the block into a CompileError that names the file, or else `folder`."""
    try:
        yield
    except OSError as error:
        raise _unwritable(str(error.filename2 or error.filename or folder), str(error.strerror)) from None


def write_files(files: Mapping[str, str], folder: Path) -> None:
    """Writes the files whose content differs. If one of them fails, none is changed.

    Unlike `schemac.driver.reruns`, it does not check who wrote the files that it replaces.
    """
    with reporting_failures(folder), Transaction() as transaction:
        transaction.write({folder: compare(files, folder).changed})


def compare(files: Mapping[str, str], folder: Path) -> Comparison:
    """Compares new files with those in `folder`.

    Raises CompileError if a link, a folder or a device is in the way of a file that must be written.
    """
    if not folder.exists():
        return Comparison({}, dict(files), {})
    result = Comparison({}, {}, {})
    for path, text in files.items():
        content, status = _read(f"{folder}/{path}")
        if status is None:
            result.changed[path] = text
        elif content == encoded(text):
            result.unchanged[path] = stamp_of(status)
        elif stat.S_ISLNK(status.st_mode):
            raise _linked(folder / path)
        elif content is None:
            raise _unwritable(str(folder / path), "this is not a regular file")
        else:
            result.changed[path], result.replaced[path] = text, content
    for subfolder in sorted({path.rpartition("/")[0] for path in result.changed}):
        if link := first_link(folder, subfolder):
            raise _linked(link)
    return result


def first_link(folder: Path, path: str) -> Path | None:
    """Returns the first symbolic link on the way down from `folder` to `path`. `folder` itself does not count."""
    for part in filter(None, path.split("/")):
        folder /= part
        if folder.is_symlink():
            return folder
    return None


def refuse_inputs(paths: Collection[str], folder: Path, inputs: Collection[Path]) -> None:
    """Raises CompileError if writing one of `paths` in `folder` would overwrite one of `inputs`."""
    names = {path.name for path in inputs} if paths else set()
    names |= {os.path.basename(os.path.realpath(path)) for path in inputs if paths and os.path.islink(path)}
    suspects = [path for path in paths if path.rpartition("/")[2] in names]
    real_inputs = {os.path.realpath(path) for path in inputs if suspects}
    for path in suspects:
        if os.path.realpath(folder / path) in real_inputs:
            message = "the output would overwrite this input"
            hint = "choose another place for it"
            raise CompileError(Diagnostic("output-over-input", message, Location(str(folder / path)), hint))


def _read(path: str) -> tuple[bytes | None, os.stat_result | None]:
    """Returns the content of the regular file that `path` leads to, and the status of `path` itself.

    The content is None if there is no such file, and the status is None if `path` does not exist.
    """
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return None, None
    if not (stat.S_ISREG(status.st_mode) or os.path.isfile(path)):
        return None, status
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(), status
    except FileNotFoundError:  # another run has just removed it
        return None, None


def _unwritable(path: str, cause: str, hint: str = "") -> CompileError:
    return CompileError(Diagnostic("unwritable-output", f"cannot write here: {cause}", Location(path), hint))


def _linked(link: Path) -> CompileError:
    hint = "remove the link, or choose another output folder"
    return _unwritable(str(link), f"this is a symbolic link, to {os.readlink(link)}", hint)


__all__ = [
    "Comparison",
    "File",
    "Transaction",
    "compare",
    "encoded",
    "first_link",
    "is_inside_output",
    "refuse_inputs",
    "reporting_failures",
    "write_files",
]
