"""All that a compile asks of the file system. The answers are kept, so that a later run can see if one has changed."""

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
    """The content, or why there is none. That too is an answer."""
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
    """Inside it, a question is answered from `answers`, or else added to them."""
    token = _answers.set(answers)
    try:
        yield
    finally:
        _answers.reset(token)


def ask(*question: str) -> Any:
    answers = _answers.get({})
    if question not in answers:
        answers[question] = _ASKERS[question[0]](*question[1:])
    return answers[question]


def files_read(answers: Answers) -> list[Path]:
    return [Path(question[1]) for question, answer in answers.items() if isinstance(answer, bytes)]


def read_bytes(path: Path) -> bytes:
    content: bytes | str = ask("read", str(path))
    if isinstance(content, str):
        raise _unreadable(path, content)
    if len(content) > MAX_BYTES:
        raise CompileError(Diagnostic("limit", f"this file is larger than {MAX_BYTES >> 20} MiB", Location(str(path))))
    return content


def read_text(path: Path) -> str:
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
    """Found without importing it."""
    origin = ask("package", name)
    return Path(origin).parent if origin else None


def _unreadable(path: Path, cause: object) -> CompileError:
    return CompileError(Diagnostic("unreadable-file", f"cannot read this file: {cause}", Location(str(path))))
