"""Text to IR values, through the Lark grammar in schema.lark."""

from functools import lru_cache

from schemac import ir
from schemac.grammar import builder
from schemac.grammar.errors import ParseError
from schemac.grammar.parser import parse_rule, terminal
from schemac.grammar.reuse import from_known_pieces

__all__ = ["ParseError", "parse_call", "parse_loop", "parse_name", "parse_precomputed", "parse_schema"]


def parse_schema(text: str) -> ir.Schema:
    schema: ir.Schema = from_known_pieces(text) or parse_rule(text, "schema")
    return schema


@lru_cache(maxsize=4096)
def parse_name(text: str) -> ir.OperatorName:
    if not terminal("OPERATOR").fullmatch(text.strip()):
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
