"""Text to IR values, through the Lark grammar in schema.lark."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput

from schemac import ir
from schemac.grammar import builder
from schemac.grammar.errors import ParseError, explain

__all__ = ["ParseError", "parse_call", "parse_loop", "parse_name", "parse_precomputed", "parse_schema"]

MAX_LENGTH = 50_000
_STARTS = ["schema", "parameter", "returns", "loop", "precomputed", "call"]


@cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("schema.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=_STARTS, transformer=builder.Builder())


@cache
def _operator_pattern() -> re.Pattern[str]:
    return re.compile(_lark().get_terminal("OPERATOR").pattern.to_regexp())


def parse_rule(text: str, rule: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise ParseError(f"this text is longer than {MAX_LENGTH:,} characters", code="limit")
    try:
        return _lark().parse(text, rule)
    except UnexpectedInput as error:
        raise explain(error, text) from None


# PyTorch's 11,909 arguments are 1,129 distinct ones. Parsing each once also interns it.
_parse_piece = lru_cache(maxsize=16_384)(parse_rule)


@lru_cache(maxsize=16_384)
def _parameters(text: str) -> builder.ArgumentList:
    return builder.argument_list([_parse_piece(piece, "parameter") for piece in text.split(", ") if text])


def parse_schema(text: str) -> ir.Schema:
    """Parse a schema, reusing the pieces that earlier schemas had.

    The cuts are only a guess at where the pieces lie. A cut inside a string or inside parentheses leaves
    a piece that Lark refuses, and then Lark reads the text whole.
    """
    name, _, rest = text.partition("(")
    parameters, arrow, returns = rest.rpartition(") -> ")
    if arrow and "#" not in text and len(text) <= MAX_LENGTH and _operator_pattern().fullmatch(name):
        with suppress(ParseError):
            return builder.schema(name, _parameters(parameters), _parse_piece(returns, "returns"))
    schema: ir.Schema = parse_rule(text, "schema")
    return schema


def parse_name(text: str) -> ir.OperatorName:
    if not _operator_pattern().fullmatch(text.strip()):
        raise ParseError(f"`{text}` is not an operator name such as `add` or `add.out`")
    return builder.operator_name(text)


def parse_loop(key: str, text: str) -> ir.UfuncLoop:
    return ir.UfuncLoop(key, *parse_rule(text, "loop"))


def parse_precomputed(text: str) -> ir.Precomputed:
    precomputed: ir.Precomputed = parse_rule(text, "precomputed")
    return precomputed


def parse_call(text: str) -> tuple[str, tuple[str, ...]]:
    call: tuple[str, tuple[str, ...]] = parse_rule(text, "call")
    return call
