"""Loads the Lark grammars and runs their parsers."""

import re
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput

from schemac.grammar.builder import Builder
from schemac.grammar.errors import ParseError, explain

MAX_LENGTH = 50_000
_STARTS = ["schema", "parameter", "returns", "loop", "precomputed", "call"]


def load_grammar(name: str, **options: Any) -> Lark:
    """Returns an LALR parser for a grammar file of this package. `options` are passed on to Lark."""
    grammar = Path(__file__).with_name(name).read_text(encoding="utf-8")
    # The parse tables are cached beside the bytecode. Lark rebuilds them if they are stale or could not be saved.
    tables = Path(cache_from_source(__file__)).with_name(f"{name}.tables")
    return Lark(grammar, parser="lalr", cache=str(tables), **options)


@cache
def _lark() -> Lark:
    return load_grammar("schema.lark", start=_STARTS, transformer=Builder())


@cache
def terminal(name: str) -> re.Pattern[str]:
    """Returns the regular expression of a terminal of schema.lark, such as `NAME`."""
    return re.compile(_lark().get_terminal(name).pattern.to_regexp())


def parse_rule(text: str, rule: str) -> Any:
    """Parses `text` as one of the start rules of schema.lark, and returns the value built for it."""
    return parse_with(_lark(), text, rule)


def parse_with(lark: Lark, text: str, rule: str) -> Any:
    """Parses `text` as `rule` of the given parser. Raises ParseError if it is too long or does not match."""
    if len(text) > MAX_LENGTH:
        raise ParseError(f"this text is longer than {MAX_LENGTH:,} characters", code="limit")
    try:
        return lark.parse(text, rule)
    except UnexpectedInput as error:
        raise explain(error, text) from None
