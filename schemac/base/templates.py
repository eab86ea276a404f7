"""Templates, which are text with `${holes}`: PyTorch's, read from its tree, and schemac's own for users' libraries."""

import re
from collections.abc import Mapping
from pathlib import Path

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.inputs import read_text

_HOLE = re.compile(r"(^[ \t]+)?\$(?:\{(\w+)\}|([A-Za-z_]\w*))", re.MULTILINE)


class Template:
    """A template file, split at its holes once so that it can be filled many times.

    `holes` maps a hole's name to the name of the value that fills it, where the two differ. A hole that is mapped to ""
    stays empty. With `indents`, every line of a value gets the indentation of a hole that starts its line. Without it,
    that indentation is dropped.
    """

    def __init__(self, path: Path, holes: Mapping[str, str], indents: bool) -> None:
        self._text = read_text(path)
        self._path = path
        self._pieces: list[tuple[str, str, str, int]] = []  # text before, indent, value's name, offset
        end = 0
        for match in _HOLE.finditer(self._text):
            hole = match[2] or match[3]
            indent = (match[1] or "") if indents else ""
            offset = max(match.end(1), match.start())  # of the `$`
            self._pieces.append((self._text[end : match.start()], indent, holes.get(hole, hole), offset))
            end = match.end()
        self._tail = self._text[end:]

    def fill(self, values: Mapping[str, str]) -> str:
        """Returns the text with its holes filled. Raises CompileError for a hole that has no value."""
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
