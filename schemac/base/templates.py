"""Text with `${holes}`: PyTorch's templates, read from its tree, and ours for users' libraries."""

import re
from collections.abc import Mapping
from pathlib import Path

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.inputs import read_text

_HOLE = re.compile(r"(^[ \t]+)?\$(?:\{(\w+)\}|([A-Za-z_]\w*))", re.MULTILINE)


class Template:
    """`holes` renames holes to the values that fill them; one renamed to "" stays empty."""

    def __init__(self, path: Path, holes: Mapping[str, str], indents: bool) -> None:
        self._text = read_text(path)
        self._path = path
        self._pieces: list[tuple[str, str, str, int]] = []  # text before, indent, value's name, offset
        end = 0
        for match in _HOLE.finditer(self._text):
            hole, indent = match[2] or match[3], (match[1] or "") * indents
            self._pieces.append(
                (self._text[end : match.start()], indent, holes.get(hole, hole), max(match.end(1), match.start()))
            )
            end = match.end()
        self._tail = self._text[end:]

    def fill(self, values: Mapping[str, str]) -> str:
        parts = []
        for before, indent, name, offset in self._pieces:
            value = values.get(name) if name else ""
            if value is None:
                raise self._unknown_hole(name, offset)
            parts += [before, indented(value, indent) if indent else value]
        parts.append(self._tail)
        return "".join(parts)

    def _unknown_hole(self, name: str, offset: int) -> CompileError:
        place = Location.in_text(str(self._path), self._text, offset)
        hint = "is this template from another release of PyTorch?"
        return CompileError(Diagnostic("unknown-hole", f"nothing fills the hole `{name}`", place, hint))


def indented(text: str, indent: str = "  ") -> str:
    return text and indent + text.replace("\n", f"\n{indent}").replace(f"\n{indent}\n", "\n\n")
