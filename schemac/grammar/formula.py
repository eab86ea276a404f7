"""Parses the text of an elementwise formula into a syntax tree. Its names are resolved later, in `schemac.formulas`."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from lark import Lark, Token
from lark.lark import PostLex

from schemac.grammar.parser import load_grammar, parse_with

_INFIX = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "**": "pow",
    "&": "and",
    "|": "or",
    "<": "lt",
    "<=": "le",
    ">": "gt",
    ">=": "ge",
    "==": "eq",
    "!=": "ne",
}
_PREFIX = {"-": "neg", "~": "not"}


class Option(NamedTuple):
    """A keyword argument of a call, such as `approximate="tanh"`."""

    name: str
    value: str  # without quotes
    offset: int


class Term(NamedTuple):
    """A node of a formula's syntax tree.

    `word` is the number, the name, the called function, or the name of the operation, such as `add` for `+`. `offset`
    is the position of its token in the formula's text.
    """

    kind: Literal["number", "name", "call", "operation"]
    word: str
    offset: int
    operands: tuple["Term", ...] = ()
    options: tuple["Option", ...] = ()  # of a call

    def bottom_up(self) -> list["Term"]:
        """Returns all terms of this tree, each after its operands. It cannot recurse, as a long sum is deep."""
        waiting, found = [self], []
        while waiting:
            found.append(waiting.pop())
            waiting += found[-1].operands
        return found[::-1]


class FormulaText(NamedTuple):
    """A parsed formula: its assignments in order, and then the expressions of its results."""

    bindings: Sequence[tuple[Term, Term]]  # (name, value)
    results: Sequence[Term]


def parse_formula(text: str) -> FormulaText:
    formula: FormulaText = parse_with(_lark(), text, "formula")
    return formula


@cache
def _lark() -> Lark:
    return load_grammar(
        "formula.lark", start="formula", transformer=_Builder(), postlex=_StatementBreaks(), lexer="basic"
    )


class _StatementBreaks(PostLex):
    """Filters the lexer's tokens, so that a line break ends a statement only where one can end.

    That is after a value, outside parentheses, and before more text. Other line breaks are dropped.
    """

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        depth, can_end, pending = 0, False, None
        for token in stream:
            if token.type == "_BREAK":
                pending = token if can_end or token == ";" else pending
                continue
            yield from filter(None, [pending])
            yield token
            depth += {"LPAR": 1, "RPAR": -1}.get(token.type, 0)
            can_end, pending = not depth and token.type in ("NAME", "NUMBER", "RPAR"), None


def _term(kind: Any, token: Token, *operands: Term, word: str = "") -> Term:
    return Term(kind, word or str(token), token.start_pos or 0, operands)


class _Builder:
    """The Lark transformer for formulas, with one method for each rule of formula.lark."""

    results = staticmethod(list[Term])

    def formula(self, children: Sequence[Any]) -> FormulaText:
        return FormulaText(children[:-1], children[-1])

    def binding(self, children: Sequence[Any]) -> tuple[Term, Term]:
        return _term("name", children[0]), children[1]

    def infix(self, children: Sequence[Any]) -> Term:
        left, sign, right = children
        return _term("operation", sign, left, right, word=_INFIX.get(sign, ""))

    def prefix(self, children: Sequence[Any]) -> Term:
        sign, operand = children
        return operand if sign == "+" else _term("operation", sign, operand, word=_PREFIX.get(sign, ""))

    def number(self, children: Sequence[Any]) -> Term:
        return _term("number", *children)

    def name(self, children: Sequence[Any]) -> Term:
        return _term("name", *children)

    def call(self, children: Sequence[Any]) -> Term:
        operands = [child for child in children[1:] if isinstance(child, Term)]
        options = [child for child in children[1:] if isinstance(child, Option)]
        return _term("call", children[0], *operands)._replace(options=tuple(options))

    def option(self, children: Sequence[Any]) -> Option:
        name, value = children
        return Option(str(name), value.strip("'\""), name.start_pos)
