"""Syntax errors, in words that users know."""

from lark import UnexpectedCharacters, UnexpectedInput, UnexpectedToken


class ParseError(Exception):
    """Text that the grammar refuses. `offset` counts characters from its start."""

    def __init__(self, message: str, offset: int | None = 0, hint: str = "", code: str = "syntax") -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset or 0
        self.hint = hint
        self.code = code
        self.keys: tuple[str | int, ...] = ()  # where the text stands in a larger value


_TERMINAL_WORDS = {
    "$END": "the end",
    "_ARROW": "`->`",
    "BANG": "`!`",
    "_COMMA": "`,`",
    "CPP_NAME": "a C++ name",
    "ELLIPSIS": "`...`",
    "EQUAL": "`=`",
    "GENERIC": "a type",
    "LPAR": "`(`",
    "LSQB": "`[`",
    "NAME": "a name",
    "NUMBER": "a number",
    "OPERATOR": "an operator name",
    "QMARK": "`?`",
    "REPLACED": "`name ->`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "SIZE": "a size",
    "STAR": "`*`",
    "STRING": "a string",
    "TYPE_NAME": "a type",
    "VBAR": "`|`",
    **dict.fromkeys(("AND", "COMPARE", "OR", "POWER", "SIGN", "TIMES"), "an operator"),
    **dict.fromkeys(("INVERT", "NOT"), "a sign"),
    "_BREAK": "`;`",
}
_CHARACTER_HINTS = {"^": "a power is `**`", ".": "call a function by its name alone, as in `exp(x)`"}


def explain(error: UnexpectedInput, text: str) -> ParseError:
    """Say what stands at the place of a Lark error, and what could have stood there."""
    assert isinstance(error, UnexpectedToken | UnexpectedCharacters)
    if isinstance(error, UnexpectedCharacters):
        hint = _CHARACTER_HINTS.get(error.char, "") if "POWER" in error.allowed else ""
        return ParseError(f"unexpected character {error.char!r}", error.pos_in_stream, hint)
    at_end = error.token.type == "$END"
    found = "end" if at_end else f"`{word}`" if (word := error.token[:40].strip()) else "end of the line"
    *others, last = sorted({_TERMINAL_WORDS[name] for name in error.accepts or error.expected or ["$END"]})
    expected = f"{', '.join(others)} or {last}" if others else last
    offset = len(text.rstrip()) if at_end else error.token.start_pos
    return ParseError(f"unexpected {found}; expected {expected}", offset)
