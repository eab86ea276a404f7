"""Turns the steps of traced paths into statements that read like the user's own."""

import ast
import itertools
from collections import Counter
from collections.abc import Sequence

from attrs import define

from schemac.build.fuse.branches import located, merged
from schemac.build.fuse.trace import Kind, Step, Trace, Value

_SPELLED_IN_FORMULAS = frozenset({"torch", "F", "math", "float", "int", "abs", "round"})
_PURE = (Kind.EXPRESSION, Kind.UNPACKING)


@define(eq=False)
class _Tree:
    """A step, and the steps of those operands that are written inside it, by the operand's position."""

    step: Step
    inlined: dict[int, "_Tree"]

    def has_effect(self) -> bool:
        return self.step.writes is not None or any(tree.has_effect() for tree in self.inlined.values())

    def reads(self) -> set[int]:
        """Returns the numbers of the values that it refers to by name."""
        named = {value.number for index, value in enumerate(self.step.operands) if index not in self.inlined}
        return named.union(*[tree.reads() for tree in self.inlined.values()])


def statements_of(traces: Sequence[Trace]) -> list[ast.stmt]:
    """Returns the statements of runs that had the same arguments, and differ in their answers to conditions."""
    names = {value.number: value.argument for value in traces[0].arguments}
    return _block([trace.steps for trace in traces], names)


def _block(paths: Sequence[Sequence[Step]], names: dict[int, str]) -> list[ast.stmt]:
    """Writes the steps that the paths share, up to the first test, and then both branches of that test."""
    length = next((index + 1 for index, step in enumerate(paths[0]) if step.kind is Kind.TEST), len(paths[0]))
    read_later = set().union(*[_reads(_needed(path[length:], set())) for path in paths])
    trees = _trees(_needed(paths[0][:length], read_later), read_later)
    live_after = [*itertools.accumulate([tree.reads() for tree in trees[:0:-1]], set.union, initial=read_later)][::-1]
    statements = [_statement(tree, names, live) for tree, live in zip(trees, live_after, strict=False)]
    if not trees or trees[-1].step.kind is not Kind.TEST:
        return statements
    test = statements.pop()
    assert isinstance(test, ast.Expr)
    if_true, if_false = (
        _block([path[length:] for path in paths if path[length - 1].answer is answer], dict(names))
        for answer in (True, False)
    )
    return statements + merged(test.value, if_true, if_false)


def _reads(steps: Sequence[Step]) -> set[int]:
    return {value.number for step in steps for value in step.operands}


def _needed(steps: Sequence[Step], read_later: set[int]) -> list[Step]:
    """Leaves out the steps that have no effect, and whose results nothing uses."""
    needed, live = [], set(read_later)
    for step in reversed(steps):
        if step.writes or step.kind not in _PURE or any(value.number in live for value in step.results):
            needed.append(step)
            live |= _reads([step])
    return needed[::-1]


def _trees(steps: Sequence[Step], read_later: set[int]) -> list[_Tree]:
    """Moves each value that has no name and one use into the step that uses it, where that keeps effects in order."""
    uses = Counter([*(value.number for step in steps for value in step.operands), *read_later])
    trees: list[_Tree] = []
    for step in steps:
        tree = _Tree(step, {})
        for index, value in reversed(list(enumerate(step.operands))):
            is_target = step.kind is Kind.STATEMENT and value is step.writes
            source = next((found for found in reversed(trees) if value in found.step.results), None)
            if not source or source.step.kind is Kind.UNPACKING or value.name or uses[value.number] > 1 or is_target:
                continue
            passed = trees[trees.index(source) :]
            keeps_order = len(passed) == 1 and step.kind is not Kind.TEST  # merging may move or drop a test
            if keeps_order or not any(other.has_effect() for other in [*passed, *tree.inlined.values()]):
                trees.remove(source)
                tree.inlined[index] = source
        trees.append(tree)
    return trees


def _statement(tree: _Tree, names: dict[int, str], live: set[int]) -> ast.stmt:
    """Returns the statement of a tree, and adds the names that it binds. `live` has the values that are read later."""
    step = tree.step
    if step.kind is Kind.RAISE:
        return located(ast.Assert(ast.Constant(False), ast.Constant(step.text)), step.place)
    statement = _parsed(tree, names)
    if any(value.number in live for value in step.results):
        assert isinstance(statement, ast.Expr)
        targets: list[ast.expr] = [ast.Name(_bind(value, names, live), ast.Store()) for value in step.results]
        target = ast.Tuple(targets, ast.Store()) if step.kind is Kind.UNPACKING else targets[0]
        statement = ast.Assign([target], statement.value, lineno=0)
    return located(statement, step.place)


def _parsed(tree: _Tree, names: dict[int, str]) -> ast.stmt:
    """Parses the text of a step, with its operands filled in."""

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if not node.id.removeprefix("_").isdigit():
                return node
            index = int(node.id[1:])
            if index not in tree.inlined:
                return ast.Name(names[tree.step.operands[index].number], node.ctx)
            inner = _parsed(tree.inlined[index], names)
            assert isinstance(inner, ast.Expr)
            return located(inner.value, tree.inlined[index].step.place)

    statement: ast.stmt = Filling().visit(ast.parse(tree.step.text).body[0])
    return statement


def _bind(value: Value, names: dict[int, str], live: set[int]) -> str:
    """Names a value as the user did, with a number added while that name holds something that is still needed."""
    if value.number not in live:
        return "_"
    taken = _SPELLED_IN_FORMULAS | {"_"} | {name for number, name in names.items() if number in live}
    wanted = value.name or value.parameter or "value"
    candidates = itertools.chain([wanted], (f"{wanted}_{count}" for count in itertools.count(2)))
    names[value.number] = next(name for name in candidates if name not in taken)
    return names[value.number]
