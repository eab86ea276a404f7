"""Evaluates the numbers, strings and words that are default values, in the way that PyTorch's parser does."""

import math
import re

from lark import Token

from schemac.base.diagnostics import did_you_mean
from schemac.grammar.errors import ParseError
from schemac.ir import Constant, Default
from schemac.ir.defaults import DTYPE_CONSTANTS, OTHER_CONSTANTS

_WORDS = {"True": True, "False": False, "None": None}
_ESCAPES = dict(zip(b"\\'\"\nabfnvt", b"\\'\"\n\a\b\f\n\v\t", strict=True))
_LONGEST_NUMBER = 400


def literal(token: Token) -> Default:
    """Returns the default value that a NUMBER, STRING or NAME token spells."""
    if token.type == "STRING":
        return Default(str(token), _string(token))
    if token.type == "NUMBER":
        text = "".join(token.split())
        return Default(text, _number(text, token.start_pos))
    return Default(str(token), _WORDS[token] if token in _WORDS else _constant(token))


def _number(text: str, offset: int | None) -> int | float | complex:
    if len(text) <= _LONGEST_NUMBER:
        is_hex = "x" in text.lower()
        if is_hex or text.lstrip("-").isdigit():
            return int(text, 16 if is_hex else 10)
        magnitude = float(text.removesuffix("j"))
        if math.isfinite(magnitude):
            return complex(0, magnitude) if text.endswith("j") else magnitude
    raise ParseError("this number is out of range", offset)


def _constant(token: Token) -> Constant:
    """Returns the named constant, such as `Mean` or `float32`, or raises ParseError if there is none."""
    if token in DTYPE_CONSTANTS or token in OTHER_CONSTANTS:
        return Constant(str(token))
    guess = did_you_mean(token, [*_WORDS, *OTHER_CONSTANTS, *DTYPE_CONSTANTS])
    hint = f"a string needs quotes{guess and f'; or {guess}'}"
    raise ParseError(f"`{token}` is not a value", token.start_pos, hint, "bad-default")


def _string(token: Token) -> str:
    """Returns the value of a string token, without its quotes and with its escapes resolved."""

    def unescape(match: re.Match[bytes]) -> bytes:
        escape = match[1]
        if len(escape) == 3:
            return bytes([int(escape, 8)])
        if escape[0] in _ESCAPES:
            return bytes([_ESCAPES[escape[0]]])
        hint = r"""PyTorch reads only \\ \' \" \a \b \f \n \t \v and three octal digits"""
        raise ParseError("this string has an unknown escape", token.start_pos, hint)

    quotes = 3 if token[:3] in ('"""', "'''") else 1
    # An octal escape stands for one byte, not for one character.
    body = token[quotes:-quotes].encode(errors="surrogatepass")
    return re.sub(rb"(?s)\\([0-3][0-7]{2}|.)", unescape, body).decode(errors="surrogateescape")
