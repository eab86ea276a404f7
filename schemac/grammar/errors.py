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
}
# What a formula's parser can expect, without the terminals that would only lengthen the list.
_FORMULA_WORDS = {
    **{name: _TERMINAL_WORDS[name] for name in ("_COMMA", "NAME", "RPAR", "RSQB")},
    "COLON": "`:`",
    "_ELSE": "`else`",
    "_IN": "`in`",
    "_INDENT": "an indented block",
    "_NEWLINE": "the end of the line",
    "NUMBER": "a number",
    "POWER": "an operator",
}
_FORMULA_HINTS = {"@": "a formula has no matrix product", "{": "a formula has no sets or dictionaries"}


def explain(error: UnexpectedInput, text: str) -> ParseError:
    """Turns a Lark error into a ParseError that says what was found, and what was expected there."""
    assert isinstance(error, UnexpectedToken | UnexpectedCharacters)
    if isinstance(error, UnexpectedCharacters):
        return ParseError(f"unexpected character {error.char!r}", error.pos_in_stream)
    at_end = error.token.type == "$END"
    found = "end" if at_end else _describe_token(error.token)
    expected = _listed({_TERMINAL_WORDS[name] for name in error.accepts or error.expected or ["$END"]})
    offset = len(text.rstrip()) if at_end else error.token.start_pos
    return ParseError(f"unexpected {found}; expected {expected}", offset)


def explain_formula(error: UnexpectedInput, end: int) -> ParseError:
    """Does the same as `explain` for a formula, whose text ends at the offset `end`."""
    assert isinstance(error, UnexpectedToken | UnexpectedCharacters)
    if isinstance(error, UnexpectedCharacters):
        hint = _FORMULA_HINTS.get(error.char, "")
        return ParseError(f"unexpected character {error.char!r}", error.pos_in_stream, hint)
    token = error.token
    if token.type == "_INDENT":
        return ParseError("this line is indented, but starts no block", token.end_pos)
    found = "end" if token.start_pos == end else _describe_token(token)
    words = {_FORMULA_WORDS[name] for name in error.accepts if name in _FORMULA_WORDS}
    return ParseError(f"unexpected {found}; expected {_listed(words or {'a statement'})}", token.start_pos)


def _listed(words: set[str]) -> str:
    *others, last = sorted(words)
    return f"{', '.join(others)} or {last}" if others else last


def _describe_token(token: str) -> str:
    """Returns the start of a token in quotes. The only token that is all white space is a line break."""
    word = token[:40].strip()
    return f"`{word}`" if word else "end of the line"
