"""Access to the file system for a compile, recorded so that a later run can tell whether its inputs have changed.

Each access is a question, such as `("read", path)` or `("exists", path)`. A run keeps the answers. The next run asks
the same questions, and has nothing to do if it gets the same answers. So the compiler must look at its inputs only
through this module.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from schemac.base.diagnostics import CompileError, Diagnostic, Location

MAX_BYTES = 32 * 2**20
Question = tuple[str, ...]  # a key of `_ASKERS`, and its arguments
Answers = dict[Question, Any]
_answers: ContextVar[Answers] = ContextVar("answers")


def _read(path: str) -> bytes | str:
    """Returns a file's content, or the reason why it cannot be read, since a failure is an answer to record too."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        return str(error.strerror)


_ASKERS: dict[str, Callable[..., Any]] = {
    "read": _read,
    "exists": os.path.exists,
    "resolve": os.path.realpath,
    "glob": lambda folder, pattern: sorted(map(str, Path(folder).glob(pattern))),
    "package": lambda name: getattr(find_spec(name), "origin", None),
}


@contextmanager
def remembering(answers: Answers) -> Iterator[None]:
    """Records answers in `answers` during the block. A question that is already there is not asked again."""
    token = _answers.set(answers)
    try:
        yield
    finally:
        _answers.reset(token)


def ask(*question: str) -> Any:
    """Returns the answer to a question, which is a key of `_ASKERS` followed by its arguments."""
    answers = _answers.get({})
    if question not in answers:
        answers[question] = _ASKERS[question[0]](*question[1:])
    return answers[question]


def files_read(answers: Answers) -> list[Path]:
    """Returns the files that were read successfully."""
    return [Path(question[1]) for question, answer in answers.items() if isinstance(answer, bytes)]


def read_bytes(path: Path) -> bytes:
    """Returns a file's content. Raises CompileError if the file is unreadable or too large."""
    content: bytes | str = ask("read", str(path))
    if isinstance(content, str):
        raise _unreadable(path, content)
    if len(content) > MAX_BYTES:
        raise CompileError(Diagnostic("limit", f"this file is larger than {MAX_BYTES >> 20} MiB", Location(str(path))))
    return content


def read_text(path: Path) -> str:
    """Returns the text of a UTF-8 file, with newlines normalized and any byte order mark dropped."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeError as error:
        raise _unreadable(path, error) from None


def exists(path: Path) -> bool:
    return bool(ask("exists", str(path)))


def resolve(path: str | os.PathLike[str]) -> Path:
    return Path(ask("resolve", os.fspath(path)))


def glob(folder: Path, pattern: str) -> list[Path]:
    return list(map(Path, ask("glob", str(folder), pattern)))


def package_folder(name: str) -> Path | None:
    """Returns the folder of an installed Python package, without importing it, or None if there is none."""
    origin = ask("package", name)
    return Path(origin).parent if origin else None


def _unreadable(path: Path, cause: object) -> CompileError:
    return CompileError(Diagnostic("unreadable-file", f"cannot read this file: {cause}", Location(str(path))))
