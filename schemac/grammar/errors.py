"""Syntax errors, and the translation of Lark's errors into words that users know."""

from lark import UnexpectedCharacters, UnexpectedInput, UnexpectedToken


class ParseError(Exception):
    """An error in a piece of text. `offset` is the position of the error, in characters from the text's start."""

    def __init__(self, message: str, offset: int | None = 0, hint: str = "", code: str = "syntax") -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset or 0
        self.hint = hint
        self.code = code
        self.keys: tuple[str | int, ...] = ()  # the keys that lead to the text, if it is inside a list or a mapping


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
    """Turns a Lark error into a ParseError that says what was found, and what was expected there."""
    assert isinstance(error, UnexpectedToken | UnexpectedCharacters)
    if isinstance(error, UnexpectedCharacters):
        hint = _CHARACTER_HINTS.get(error.char, "") if "POWER" in error.allowed else ""
        return ParseError(f"unexpected character {error.char!r}", error.pos_in_stream, hint)
    at_end = error.token.type == "$END"
    found = "end" if at_end else _describe_token(error.token)
    *others, last = sorted({_TERMINAL_WORDS[name] for name in error.accepts or error.expected or ["$END"]})
    expected = f"{', '.join(others)} or {last}" if others else last
    offset = len(text.rstrip()) if at_end else error.token.start_pos
    return ParseError(f"unexpected {found}; expected {expected}", offset)


def _describe_token(token: str) -> str:
    """Returns the start of a token in quotes. The only token that is all white space is a line break."""
    word = token[:40].strip()
    return f"`{word}`" if word else "end of the line"
