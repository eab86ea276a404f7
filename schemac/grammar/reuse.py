"""A cache in front of the parser, so that Lark reads each distinct piece of a schema once.

PyTorch's 11,909 arguments are 1,129 distinct ones, and under 200 if their names are left aside. The cuts made
here only choose cache keys; they accept nothing. A cut inside a string or inside parentheses leaves a piece that
Lark refuses, and then it is given the schema whole.
"""

from functools import lru_cache
from typing import Any

from schemac import ir
from schemac.grammar import builder
from schemac.grammar.errors import ParseError
from schemac.grammar.parser import MAX_LENGTH, parse_rule, terminal

_remembered = lru_cache(maxsize=16_384)
_parse_piece = _remembered(parse_rule)


def from_known_pieces(text: str) -> ir.Schema | None:
    """Builds a schema from cached pieces. Returns None if the text must be parsed whole instead."""
    name, _, rest = text.partition("(")
    parameters, arrow, returns = rest.rpartition(") -> ")
    if not arrow or "#" in text or len(text) > MAX_LENGTH or not terminal("OPERATOR").fullmatch(name):
        return None
    try:
        return builder.schema(name, _parameters(parameters), _parse_piece(returns, "returns"))
    except ParseError:
        return None


@_remembered
def _parameters(text: str) -> builder.ArgumentList:
    return builder.argument_list(list(map(_parameter, text.split(", "))) if text else [])


@_remembered
def _parameter(text: str) -> Any:
    """Parses one parameter. Its name is replaced by `_` for Lark, so that those differing only in name parse once."""
    declared, equals, default = text.partition("=")
    before, space, name = declared.rpartition(" ")
    if not terminal("NAME").fullmatch(name):
        return _parse_piece(text, "parameter")
    alike: ir.Argument = _parse_piece(f"{before}{space}_{equals}{default}", "parameter")
    return ir.Argument(name, alike.annotated_type, alike.default)
