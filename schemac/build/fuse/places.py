"""Finds places in the user's Python, for the errors of `fuse`."""

import dis
import itertools
import linecache
import os
import sys
import traceback
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import NamedTuple

import torch

from schemac.base.diagnostics import CompileError, Diagnostic, Location

_NOT_THE_USERS = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep)


class Place(NamedTuple):
    """An instruction of a function, by its offset in the bytecode. Without an offset, it is the function's `def`."""

    code: CodeType
    offset: int | None = None

    def location(self) -> Location:
        path, line, column = self.code.co_filename, None, None
        if self.offset is not None:
            line, _, column, _ = next(itertools.islice(self.code.co_positions(), self.offset // 2, None))
        line = line or _line_of_def(self.code)
        text = linecache.getline(path, line).rstrip("\n")
        if text and column is None:
            column = len(text) - len(text.lstrip())
        elif text:  # Python counts columns in bytes
            column = len(text.encode()[:column].decode(errors="ignore"))
        return Location(path, line, (column or 0) + 1, text)

    def instruction(self) -> dis.Instruction:
        return [found for found in dis.get_instructions(self.code) if found.offset <= (self.offset or 0)][-1]

    def error(self, code: str, message: str, hint: str = "") -> CompileError:
        return CompileError(Diagnostic(code, message, self.location(), hint))


def user_frames() -> list[FrameType]:
    """Returns the user's frames that the tracer has called, from the innermost outwards."""
    frames: list[FrameType] = []
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is call_traced.__code__:
            return _of_the_user(frames)
        frames.append(frame)
    return []


def call_traced(function: object, arguments: list[object], keywords: dict[str, object]) -> object:
    """Calls the function that is being traced. This frame marks where `user_frames` stops."""
    assert callable(function)
    return function(*arguments, **keywords)


def place_of_exception(error: BaseException) -> tuple[Place | None, bool]:
    """Returns the innermost place of the user's that an exception has passed, and whether their `raise` is there."""
    place, entry = None, error.__traceback__
    while entry:
        if _of_the_user([entry.tb_frame]):
            place = Place(entry.tb_frame.f_code, entry.tb_lasti)
        entry = entry.tb_next
    return place, place is not None and place.instruction().opname == "RAISE_VARARGS"


def _of_the_user(frames: Iterable[FrameType]) -> list[FrameType]:
    """Leaves out the frames of PyTorch, of the tracer, and of the generated package of another fused function."""
    return [
        frame
        for frame in frames
        if not frame.f_code.co_filename.startswith(_NOT_THE_USERS) and "_schemac_ops" not in frame.f_globals
    ]


def _line_of_def(code: CodeType) -> int:
    """A code object starts at its first decorator, so this looks for the `def` below that."""
    lines = enumerate(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :], code.co_firstlineno)
    return next((number for number, text in lines if f"def {code.co_name}" in text), code.co_firstlineno)
