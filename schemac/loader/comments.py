"""Blanks out the comments in a schema or formula that spans several lines of YAML.

YAML folds the lines of most styles into one, so a `#` comment would run on over the lines after its own. Each comment
is therefore replaced by spaces, up to the end of its line in the file. The other characters keep their offsets.
"""

import re
from collections.abc import Sequence

import yaml

from schemac.grammar.parser import terminal


def without_comments(text: str, style: str, lines: Sequence[str]) -> str:
    """Returns the text of a YAML scalar with each `#` comment replaced by spaces.

    `style` is the scalar's YAML style, such as `>` or `"`. `lines` are its lines as they are in the file, up to its
    last character.
    """
    line_ends = _line_ends(text, style, lines)
    string_or_comment = re.compile(f"{terminal('STRING').pattern}|#")
    position = 0
    while match := string_or_comment.search(text, position):
        start, position = match.span()
        if match[0] == "#":
            line_end = min(end for end in line_ends if end > start)
            position = start + len(text[start:line_end].partition("\n")[0])
            text = text[:start] + " " * (position - start) + text[position:]
    return text


def _line_ends(text: str, style: str, lines: Sequence[str]) -> list[int]:
    """Returns the offsets in `text` at which the lines of the file end.

    Folding changes only white space, so they are found by counting the other characters. The count goes backwards,
    because the first line may also hold text that is not part of the value, such as an anchor.
    """
    offsets = [match.end() for match in re.finditer(r"\S", text)]
    ends, left = [len(text)], len(offsets)
    if style in ("'", '"'):
        opening = next((index for index, line in enumerate(lines) if style in line), 0)
        without_closing_quote = [*lines[:-1], lines[-1][:-1]]
        lines = ["", *[_unquoted(line, style) for line in without_closing_quote[opening + 1 :]]]
    for line in reversed(lines[1:]):
        left -= len("".join(line.split()))
        if left > 0:
            ends.append(offsets[left - 1])
    return ends


def _unquoted(line: str, quote: str) -> str:
    """Resolves the escapes in a line of a quoted scalar. The space keeps a final `\\` from escaping the quote."""
    return str(yaml.load(f"{quote}{line} {quote}", yaml.CBaseLoader))
