"""Runs the statements of a formula, and those of the functions that it calls."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from schemac.formulas.reading import branches, columns, updates
from schemac.formulas.reading.calls import Calls, Find, Scope
from schemac.formulas.reading.expressions import Expressions
from schemac.formulas.reading.mistakes import Refusal, TooLarge
from schemac.formulas.reading.state import State
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import UNKNOWN, Pieces, wrong_kind
from schemac.grammar.formula import Term

MAX_DEPTH = 48  # of blocks and calls, which are read by recursion


class Exit(NamedTuple):
    """One way out of a body: the state there, the result, and the term that gives it."""

    state: State
    result: Any
    term: Term


class Statements:
    """Runs the bodies of one formula, whose operator is called `name` and has the list arguments `lists`."""

    def __init__(self, trace: Trace, scope: Scope, find: Find, name: str = "", lists: Collection[str] = ()) -> None:
        self._trace, self._lists = trace, lists
        self.expressions = Expressions(trace, Calls(trace, self._run_call, find, name), scope)
        self.unused: list[tuple[str, int | None]] = []  # the names that were bound again before they were read
        self._evaluate, self._refuse = self.expressions.evaluate, self.expressions.refuse
        self._exits: list[Exit] = []
        self._depth = 0
        self._outside_loop: Collection[str] = ()

    def exits(self, body: Term) -> list[Exit]:
        """Runs a body, and returns its ways out. A call takes the first whose path holds."""
        outer, self._exits = self._exits, []
        try:
            if self._block(body, is_last=True):
                self._exits.append(Exit(self._trace.state, None, body.operands[-1]))
            return self._exits
        finally:
            self._exits = outer

    def merged(self, exits: Sequence[Exit], path: int | None = None) -> Any:
        """Continues after all ways out of a body that began on `path`, and returns its result."""
        trace = self._trace
        trace.state, result = exits[-1].state, exits[-1].result
        for state, earlier, _ in reversed(exits[:-1]):
            assert state.path is not None
            later = trace.state
            state.names, later.names = {}, {}
            branches.join(trace, state.path, state, later, path)
            result = branches.merge(trace, state.path, (state, earlier), (later, result))
        return result

    def _run_call(self, body: Term, names: dict[str, Any], scope: Scope) -> Any:
        trace, state, outer = self._trace, self._trace.state, self.expressions.scope
        outer_names, state.names, self.expressions.scope = state.names, names, scope
        try:
            result = self.merged(self.exits(body), state.path)
            trace.state.path, state = state.path, trace.state
            return result
        finally:
            trace.state, state.names, self.expressions.scope = state, outer_names, outer

    def _block(self, block: Term, is_last: bool) -> bool:
        """Runs statements, and returns whether a call can go on after them. `is_last` if the body ends with them."""
        statements = block.operands if block.kind == "block" else (block,)
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise TooLarge(f"this formula nests its branches and calls more than {MAX_DEPTH} deep")
            return all(self._statement(term, is_last and term is statements[-1]) for term in statements)
        finally:
            self._depth -= 1

    def _statement(self, term: Term, is_last: bool) -> bool:
        try:
            return getattr(self, f"_{term.kind}")(term, is_last) is not False
        except Refusal as refusal:
            self._refuse(refusal, term)
            return True

    def _skip(self, term: Term, is_last: bool) -> None:
        """`pass`."""

    def _expression(self, term: Term, is_last: bool) -> bool:
        (expression,) = term.operands
        scope = self.expressions.scope
        if is_last and scope.has_result:
            return self._result(term, is_last)
        value = self._evaluate(expression)
        may_update = expression.kind in ("call", "method") and not scope.is_elementwise
        if not (may_update or expression.kind == "string" or value is UNKNOWN or value in (None, ..., ())):
            hint = "to continue an expression on the next line, put it in parentheses"
            raise Refusal("the formula does not use this value", hint, code="formula-unused")
        return True

    def _result(self, term: Term, is_last: bool) -> bool:
        value = self._evaluate(term.operands[0]) if term.operands else None
        self._exits.append(Exit(self._trace.state, value, term.operands[0] if term.operands else term))
        return False

    def _assignment(self, term: Term, is_last: bool) -> None:
        *targets, source = term.operands
        value = self._evaluate(source)
        for target in targets:
            self._assign(target, value)

    def _assign(self, target: Term, value: Any) -> None:
        if target.kind != "tuple":
            self._assign_one(target, value)
            return
        try:
            items = self._unpacked(value, len(target.operands))
        except Refusal as refusal:
            items = [self._refuse(refusal, target)] * len(target.operands)
        for part, item in zip(target.operands, items, strict=True):
            self._assign_one(part, item)

    def _unpacked(self, value: Any, count: int) -> Sequence[Any]:
        if value is UNKNOWN:
            return [UNKNOWN] * count
        items = columns.unpack(self._trace, value, count) if isinstance(value, Pieces) and count else value
        if not isinstance(items, tuple):
            raise wrong_kind(value, f"a tuple of {count} values")
        if len(items) != count:
            raise Refusal(f"there are {count} names for {len(items)} values")
        return items

    def _assign_one(self, target: Term, value: Any) -> None:
        try:
            if target.kind == "name" and target.word != "...":
                self._bind(target, value)
            elif target.kind == "index":
                owner, *indexes = map(self._evaluate, target.operands)
                if UNKNOWN not in (owner, value, *indexes):
                    updates.set_item(self._trace, owner, indexes, value)
            else:
                raise Refusal("a formula can assign only to names and to slices", code="syntax")
        except Refusal as refusal:
            self._refuse(refusal, target)

    def _bind(self, name: Term, value: Any) -> None:
        state, unread = self._trace.state, self.expressions.unread
        state.names[name.word] = value
        if self.expressions.scope.kind != "own":
            return
        if name.word in unread and state.path is None:
            self.unused.append((name.word, unread[name.word]))
        unread[name.word] = name.offset
        if name.word in self._outside_loop:
            raise Refusal(f"this would carry `{name.word}` from one item of the lists to the next", "use a new name")

    def _update(self, term: Term, is_last: bool) -> None:
        """`target += value` and the like, which update a tensor in place and bind a number again."""
        trace, (target, source) = self._trace, term.operands
        old, value = self._evaluate(target), self._evaluate(source)
        if UNKNOWN in (old, value):
            return
        try:
            result = self.expressions.operate(term.word, old, value)
        except Refusal as refusal:
            self._refuse(refusal, term, [(target, old), (source, value)])
            return
        if trace.is_tensor(old) and target.kind == "name":
            updates.update(trace, old, result)
            return
        if trace.is_tensor(old):
            updates.check_fits(trace, old, result)
        self._assign_one(target, result)

    def _assertion(self, term: Term, is_last: bool) -> None:
        trace, (test, *rest) = self._trace, term.operands
        is_composite = self.expressions.scope.kind == "composite"
        if not is_composite:
            trace.need_general("have assertions")
        condition = self.expressions.truth(test, self._evaluate(test))
        message = self._evaluate(rest[0]) if rest else "an assertion of the formula failed"
        if condition is True or message is UNKNOWN:
            return
        if not isinstance(message, str):
            raise wrong_kind(message, "a string as the message")
        if condition is False and is_composite:
            raise Refusal(message)
        trace.check(trace.read(branches.as_value(condition)), message)
        if condition is not False:
            branches.assume(trace, trace.state, condition, True)

    def _branch(self, term: Term, is_last: bool) -> bool:
        trace, (test, *blocks) = self._trace, term.operands
        condition = self.expressions.truth(test, self._evaluate(test))
        if isinstance(condition, bool):
            taken = blocks[:1] if condition else blocks[1:]
            return not taken or self._block(taken[0], is_last)
        before, exits, ends = trace.state, len(self._exits), []
        for holds, taken in ((True, blocks[:1]), (False, blocks[1:])):
            trace.state = branches.fork(trace, before, condition, holds)
            if not taken or self._block(taken[0], is_last):
                ends.append(trace.state)
        if len(ends) == 2:
            paths = [trace.read(True) if end.path is None else end.path for end in ends]
            path = before.path if len(self._exits) == exits else branches.choose(trace, condition, *paths)
            branches.join(trace, condition, ends[0], ends[1], path)
        elif ends:
            trace.state = ends[0]
        return bool(ends)

    def _loop(self, term: Term, is_last: bool) -> bool:
        """A `for` over the list arguments. The formula runs for each index anyway, so it only renames them."""
        target, source, body = term.operands
        is_zip = (source.kind, source.word) == ("call", "zip")
        lists = (
            [item for item in source.operands if item.word != "strict" or item.kind != "keyword"]
            if is_zip
            else [source]
        )
        if not lists or any(item.kind != "name" or item.word not in self._lists for item in lists):
            hint = "write `for p, g in zip(params, grads):` over arguments of the type `Tensor[]`"
            self._refuse(Refusal("a formula can only loop over its lists", hint), source)
            self._assign(target, UNKNOWN)
            return self._block(body, is_last)
        if not is_last or self._outside_loop:
            self._refuse(Refusal("the loop over the lists must be the last statement, and the only loop"), term)
        outside = set(self._trace.state.names)
        tensors = filter(self._trace.is_tensor, self._trace.state.names.values())
        self._trace.outside_loop = {owner for tensor in tensors for owner in tensor.owners if not owner.argument}
        items = tuple(map(self._evaluate, lists))
        self._assign(target, items if is_zip else items[0])
        self._outside_loop = outside - {name.word for name in target.operands or [target]}
        return self._block(body, is_last)
