"""Parses the text of a formula into a syntax tree. Its names are resolved later, in `schemac.formulas`."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, UnexpectedInput, UnexpectedToken

from schemac.grammar.errors import ParseError, explain_formula
from schemac.grammar.formula_tokens import prepare
from schemac.grammar.parser import MAX_LENGTH, load_grammar

_INFIX = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "//": "floor_divide",
    "%": "remainder",
    "**": "pow",
    "<": "lt",
    "<=": "le",
    ">": "gt",
    ">=": "ge",
    "==": "eq",
    "!=": "ne",
    "&": "bit_and",
    "|": "bit_or",
    "^": "bit_xor",
}
_BY_TYPE = {"AND": "and", "OR": "or", "IS": "is", "IS_NOT": "is_not"}
_PREFIX = {"-": "neg", "~": "invert", "not": "not"}


class Term(NamedTuple):
    """A node of a formula's syntax tree: an expression or a statement.

    `kind` is the name of its rule in formula.lark, or `operation`. `word` is the literal, the name, the called function
    or the name of the operation, such as `add` for `+`. `offset` is the position of its token in the formula's text.
    """

    kind: str
    word: str
    offset: int
    operands: tuple["Term", ...] = ()


def parse_formula(text: str, is_elementwise: bool = True, names: Collection[str] = ()) -> Term:
    """Returns the block of a formula's statements. The `names` of its arguments are never read as keywords."""
    if len(text) > MAX_LENGTH:
        raise ParseError(f"this text is longer than {MAX_LENGTH:,} characters", code="limit")
    parser, end = _lark().parse_interactive(text), len(text.rstrip())
    try:
        tokens = list(parser.lexer_thread.lex(parser.parser_state))  # type: ignore[no-untyped-call]
        for token in prepare(tokens, is_elementwise, names, end):
            parser.feed_token(token)
        block: Term = parser.feed_token(Token("$END", "", end))
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken):
            error.interactive_parser = parser
        raise explain_formula(error, end) from None
    return block


@cache
def _lark() -> Lark:
    return load_grammar("formula.lark", start="formula", transformer=_Builder(), lexer="basic")


def _term(kind: str, token: Token, children: Sequence[Any] = (), word: str = "") -> Term:
    """Returns a term at `token`, whose operands are those of the `children` that are not tokens."""
    operands = tuple([child for child in children if isinstance(child, Term)])
    return Term(kind, word or str(token), token.start_pos or 0, operands)


def _at_token(kind: str, place: int = 0) -> Any:
    """Returns the builder of a rule whose child at `place` is the token that gives its word and its offset."""
    return staticmethod(lambda children: _term(kind, children[place], children))


def _at_first_operand(kind: str) -> Any:
    """Returns the builder of a rule that has no token of its own."""
    return staticmethod(lambda children: Term(kind, "", children[0].offset, tuple(children)))


class _Builder:
    """The Lark transformer for formulas, with one method for each rule of formula.lark."""

    block, assignment = _at_first_operand("block"), _at_first_operand("assignment")
    expression, tuple = _at_first_operand("expression"), _at_first_operand("tuple")
    result, assertion, skip = _at_token("result"), _at_token("assertion"), _at_token("skip")
    branch, loop, conditional = _at_token("branch"), _at_token("loop"), _at_token("conditional", 1)
    name, call, keyword, star = _at_token("name"), _at_token("call"), _at_token("keyword"), _at_token("star")
    attribute, method, index = _at_token("attribute", 1), _at_token("method", 1), _at_token("index", 1)
    sequence = _at_token("tuple")

    def update(self, children: Sequence[Any]) -> Term:
        return _term("update", children[1], children, _INFIX[children[1][:-1]])

    def infix(self, children: Sequence[Any]) -> Term:
        sign = children[1]
        return _term("operation", sign, children, _BY_TYPE.get(sign.type) or _INFIX[sign])

    def prefix(self, children: Sequence[Any]) -> Any:
        sign, operand = children
        return operand if sign == "+" else _term("operation", sign, children, _PREFIX[sign])

    def number(self, children: Sequence[Any]) -> Term:
        return _term("number", children[0], word=children[0].replace("_", ""))

    def string(self, children: Sequence[Any]) -> Term:
        """Returns the text of adjacent strings. The fields of an f-string stay as they are written."""
        quoted = [token.removeprefix("f") for token in children]
        texts = [text[3:-3] if text[:3] in ('"""', "'''") else text[1:-1] for text in quoted]
        return Term("string", re.sub(r"\\([\\'\"])", r"\1", "".join(texts)), children[0].start_pos)

    def slice(self, children: Sequence[Any]) -> Term:
        """Returns a slice with three operands, of which those that are left out are `None`."""
        colon = next(child for child in children if isinstance(child, Token))
        bounds, place = [_term("absent", colon)] * 3, 0
        for child in children:
            if isinstance(child, Token):
                place += 1
            else:
                bounds[place] = child
        return _term("slice", colon, bounds)
