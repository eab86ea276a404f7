"""Parses schemas, and the short phrases that go with them in operator files, into IR values.

The grammar is in schema.lark. Each function here raises ParseError for text that it cannot parse.
"""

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
    """Parses an operator name of the form `namespace::name.overload`, where only `name` is required."""
    if not terminal("OPERATOR").fullmatch(text.strip()):
        raise ParseError(f"`{text}` is not an operator name such as `add` or `add.out`")
    return builder.operator_name(text)


def parse_loop(key: str, text: str) -> ir.UfuncLoop:
    """Parses the line of `ufunc_inner_loop` that stands under `key`, such as `add (Floating, Half)`."""
    return ir.UfuncLoop(key, *parse_rule(text, "loop"))


def parse_precomputed(text: str) -> ir.Precomputed:
    """Parses one line of `precomputed`, such as `kernel_size -> int kH, int kW`."""
    precomputed: ir.Precomputed = parse_rule(text, "precomputed")
    return precomputed


def parse_call(text: str) -> tuple[str, tuple[str, ...]]:
    """Parses a call in deprecated.yaml, such as `add(self, other, 1)`, into its callee and its arguments."""
    call: tuple[str, tuple[str, ...]] = parse_rule(text, "call")
    return call
