"""Text with `${holes}`: PyTorch's templates, read from its tree, and ours for users' libraries."""

import re
from collections.abc import Mapping
from pathlib import Path

from schemac.diagnostics import CompileError, Diagnostic, Location, read_text

OWN_TEMPLATES = Path(__file__).parent
SUPPORT_HEADERS = OWN_TEMPLATES.parent / "include"
_HOLE = re.compile(r"(^[ \t]+)?\$(?:\{(\w+)\}|([A-Za-z_]\w*))", re.MULTILINE)


class Template:
    """`holes` renames holes to the values that fill them; one renamed to "" stays empty."""

    def __init__(self, path: Path, holes: Mapping[str, str]) -> None:
        self._text = read_text(path)
        self._path = path
        self._pieces: list[tuple[str, str, str, int]] = []  # text before, indent, value's name, offset
        end = 0
        for match in _HOLE.finditer(self._text):
            hole = match[2] or match[3]
            self._pieces.append((self._text[end : match.start()], match[1] or "", holes.get(hole, hole), match.start()))
            end = match.end()
        self._tail = self._text[end:]

    def fill(self, values: Mapping[str, str]) -> str:
        parts = []
        for before, indent, name, offset in self._pieces:
            if name and name not in values:
                raise self._unknown_hole(name, offset + len(indent))
            value = values[name] if name else ""
            parts += [before, indented(value, indent) if indent else value]
        return "".join(parts) + self._tail

    def _unknown_hole(self, name: str, offset: int) -> CompileError:
        place = Location.in_text(str(self._path), self._text, offset)
        hint = "is this template from another release of PyTorch?"
        return CompileError(Diagnostic("unknown-hole", f"nothing fills the hole `{name}`", place, hint))


def indented(text: str, indent: str = "  ") -> str:
    return "\n".join([line and indent + line for line in text.split("\n")])
