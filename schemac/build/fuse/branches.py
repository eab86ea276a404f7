"""Joins the statements of two paths under a condition."""

import ast
from collections.abc import Sequence
from typing import TypeVar

from schemac.build.fuse.places import Place

_Node = TypeVar("_Node", bound=ast.AST)
_OPPOSITES: dict[type, type[ast.cmpop]] = {ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}


def located(node: _Node, place: Place | None) -> _Node:
    """Notes on a node where the user wrote it."""
    vars(node)["place"] = place
    return node


def place_of(node: ast.AST) -> Place | None:
    place: Place | None = vars(node).get("place")
    return place


def always_raises(block: Sequence[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Assert) and isinstance(block[-1].test, ast.Constant)


def merged(test: ast.expr, if_true: list[ast.stmt], if_false: list[ast.stmt]) -> list[ast.stmt]:
    """Returns statements that run one block or the other, with the start and the end that they share written once."""
    if always_raises(if_false):
        return if_false[-1:] if always_raises(if_true) else [_assertion(test, if_false[-1]), *if_true]
    if always_raises(if_true):
        return [_assertion(_negated(test), if_true[-1]), *if_false]
    start = _shared_length(if_true, if_false)
    if start == len(if_true) == len(if_false):
        return if_true
    tested = _names(test, ast.Load)
    start = next((index for index in range(start) if _names(if_true[index], ast.Store) & tested), start)
    end = _shared_length(if_true[start:][::-1], if_false[start:][::-1])
    body, otherwise = if_true[start : len(if_true) - end], if_false[start : len(if_false) - end]
    branch = ast.If(test, body, otherwise) if body else ast.If(_negated(test), otherwise, [])
    return [*if_true[:start], located(branch, place_of(test)), *if_true[len(if_true) - end :]]


def _shared_length(first: Sequence[ast.stmt], second: Sequence[ast.stmt]) -> int:
    differs = (ast.dump(one) != ast.dump(other) for one, other in zip(first, second, strict=False))
    return next((index for index, is_different in enumerate(differs) if is_different), min(len(first), len(second)))


def _names(tree: ast.AST, context: type) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)}


def _assertion(test: ast.expr, failure: ast.stmt) -> ast.stmt:
    assert isinstance(failure, ast.Assert)
    return located(ast.Assert(test, failure.msg), place_of(failure))


def _negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.Compare) and type(test.ops[0]) in _OPPOSITES:
        return located(ast.Compare(test.left, [_OPPOSITES[type(test.ops[0])]()], test.comparators), place_of(test))
    return ast.UnaryOp(ast.Not(), test)
