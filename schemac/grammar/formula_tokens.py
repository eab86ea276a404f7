"""Prepares the tokens of a formula for the parser: it finds the keywords, the ends of statements and the blocks."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from lark import Token
from lark.indenter import DedentError, PythonIndenter

from schemac.grammar.errors import ParseError

_AS_ELEMENTWISE = {"BIT_AND": "AND", "BIT_OR": "OR"}
_KEYWORDS = frozenset({"ASSERT", "ELIF", "_ELSE", "FOR", "IF", "_IN", "IS", "PASS", "RETURN"})
_UNSUPPORTED = frozenset({"class", "def", "del", "from", "import", "lambda", "raise", "try", "while", "with", "yield"})
_STATEMENTS = "a formula has assignments, `if`, `assert`, `return`, and one `for` over its lists"
_DEPTHS = {"LPAR": 1, "LSQB": 1, "RPAR": -1, "RSQB": -1}
_LAST_OF_A_LINE = frozenset({"NAME", "NUMBER", "STRING", "ELLIPSIS", "RPAR", "RSQB", "COLON", "PASS", "RETURN"})


def prepare(tokens: Sequence[Token], is_elementwise: bool, names: Collection[str], end: int) -> Iterator[Token]:
    """Yields the tokens that the parser reads. `names` are the arguments, and `end` is where the text ends."""
    bound = {str(name) for name, sign in pairwise(tokens) if sign.type == "EQUAL"}.union(names)
    typed = [_retyped(token, is_elementwise, bound) for token in tokens]
    lines = list(_with_breaks(typed, is_elementwise, end))
    if is_elementwise and not any(token.type == "COLON" for token in lines):
        yield from lines  # without blocks, the indentation of an elementwise formula is free
        return
    offset = 0
    try:
        for token in PythonIndenter().process(iter(lines)):  # type: ignore[no-untyped-call]
            offset = token.end_pos or 0
            yield token
    except DedentError:
        raise ParseError("this line is not indented as any block around it is", offset) from None


def _retyped(token: Token, is_elementwise: bool, names: Collection[str]) -> Token:
    """Returns a token with the type that it has in this formula. A schema may name an argument as a keyword."""
    if token in names:
        return token.update("NAME") if token.type in _KEYWORDS else token
    if token in _UNSUPPORTED:
        raise ParseError(f"a formula cannot have `{token}`", token.start_pos, _STATEMENTS)
    if is_elementwise and token.type == "BIT_XOR":
        raise ParseError("unexpected character '^'", token.start_pos, "a power is `**`")
    return token.update(_AS_ELEMENTWISE[token.type]) if is_elementwise and token.type in _AS_ELEMENTWISE else token


def _with_breaks(tokens: Sequence[Token], is_elementwise: bool, end: int) -> Iterator[Token]:
    """Yields the tokens with one break after each statement. A line break counts only where a statement can end."""
    depth, can_end = 0, False
    breaks: list[Token] = []
    for token in tokens:
        if token.type in ("_NEWLINE", "_SEMICOLON"):
            breaks += [token] if can_end or token == ";" else []
            continue
        if breaks:
            kept = next((found for found in reversed(breaks) if found.type == "_NEWLINE"), breaks[0])
            yield Token(kept.type, kept.value, breaks[0].start_pos, end_pos=token.start_pos)
        yield token
        depth += _DEPTHS.get(token.type, 0)
        is_last = token.type in _LAST_OF_A_LINE or (token.type == "_COMMA" and not is_elementwise)
        can_end, breaks = is_last and not depth, []
    yield Token("$END" if depth > 0 else "_NEWLINE", "\n", end, end_pos=end)
