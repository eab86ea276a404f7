"""Evaluates the expressions of a formula."""

from collections.abc import Generator, Sequence
from typing import Any

from schemac.base.diagnostics import did_you_mean
from schemac.formulas.graph import read_number
from schemac.formulas.reading import access, branches, pairs
from schemac.formulas.reading.calls import Calls, Scope
from schemac.formulas.reading.mistakes import Mistake, Refusal
from schemac.formulas.reading.operators import operate, operate_elementwise
from schemac.formulas.reading.signatures import builtin
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import UNKNOWN, Keyword, Module, Starred, Unusable, Value
from schemac.grammar.formula import Term

_MAX_SUGGESTIONS = 20  # each compares a name with all others
_Visit = Generator[Term, Any, Any]  # yields each operand that it needs, and is sent its value


class Expressions:
    """Evaluates terms in the present `scope`, and collects their `mistakes`."""

    def __init__(self, trace: Trace, calls: Calls, scope: Scope) -> None:
        self._trace, self._calls, self.scope = trace, calls, scope
        self.mistakes: list[Mistake] = []
        self.unread: dict[str, int | None] = {}  # a name -> where it was bound, or None for an argument

    def evaluate(self, root: Term) -> Any:
        """Returns the value of an expression. A stack takes the place of recursion, as a long sum is deep."""
        visits, value = [self._visit(root)], None
        while visits:
            try:
                visits.append(self._visit(visits[-1].send(value)))
                value = None
            except StopIteration as done:
                visits.pop()
                value = done.value
        return value

    def refuse(self, refusal: Refusal, term: Term, operands: Sequence[tuple[Term, Any]] = ()) -> Any:
        """Records a mistake at `term` or at one of its operands. One in a called function is left to the call."""
        if self.scope.kind in ("composite", "called"):
            raise refusal
        for operand, value in operands:
            if value is refusal.about or (isinstance(value, Keyword) and value.value is refusal.about):
                term = operand
                break
        self.mistakes.append(Mistake(refusal.code, refusal.message, term.offset, refusal.hint))
        return UNKNOWN

    def operate(self, name: str, *operands: Any) -> Any:
        return (operate_elementwise if self.scope.is_elementwise else operate)(self._trace, name, *operands)

    def _visit(self, term: Term) -> _Visit:
        if self.scope.kind != "own":  # the length of its text bounds the terms of the formula itself
            self._trace.spend()
        values: list[Any] = []
        try:
            is_lazy = term.kind == "operation" and term.word in ("and", "or") and not self.scope.is_elementwise
            if is_lazy or term.kind == "conditional":
                return (yield from self._choice(term))
            for operand in term.operands:
                values.append((yield operand))
            if term.kind not in ("call", "method") and UNKNOWN in values:
                return UNKNOWN
            return getattr(self, f"_{term.kind}")(term, *values)
        except Refusal as refusal:
            return self.refuse(refusal, term, list(zip(term.operands, values, strict=False)))

    def _choice(self, term: Term) -> _Visit:
        """Evaluates `a if c else b`, `and` or `or`. Each branch is read with what its condition tells."""
        trace = self._trace
        if term.kind == "conditional":
            test, options = term.operands[1], [term.operands[0], term.operands[2]]
        else:
            test, options = term.operands[0], list(term.operands[::-1] if term.word == "and" else term.operands)
        tested = yield test
        condition = self.truth(test, tested)
        if isinstance(condition, bool):
            option = options[not condition]
            return tested if option is test else (yield option)
        before, ends = trace.state, []
        for option, holds in zip(options, (True, False), strict=True):
            trace.state = branches.fork(trace, before, condition, holds)
            value = tested if option is test else (yield option)
            ends.append((trace.state, value))
        branches.join(trace, condition, ends[0][0], ends[1][0], before.path)
        return branches.merge(trace, condition, *ends)

    def truth(self, term: Term, value: Any) -> bool | int:
        """Returns whether the value of a term is true, or the step of that condition."""
        try:
            return branches.truth(self._trace, value)
        except Refusal as refusal:
            return branches.truth(self._trace, self.refuse(refusal, term))

    def _name(self, term: Term) -> Any:
        trace, word = self._trace, term.word
        if word in trace.state.names:
            if self.scope.kind == "own":
                self.unread.pop(word, None)
            value = trace.state.names[word]
            while isinstance(value, Unusable):
                if value.unless is None or not trace.decided(value.unless):
                    raise value.refusal
                value = value.value
            return value
        if word in access.CONSTANTS:
            return trace.constant(access.CONSTANTS[word])
        if word in access.GLOBALS:
            return access.GLOBALS[word]
        if self.scope.kind == "derivative":
            return Value(trace.apply(word))
        hint = f"call it, as in `{word}(x)`" if builtin("", word) else ""
        if not hint and len(self.mistakes) < _MAX_SUGGESTIONS:
            hint = did_you_mean(word, trace.state.names)
        raise Refusal(f"`{word}` is not an argument, nor named before this", hint, code="formula-name")

    def _number(self, term: Term) -> Value:
        return self._trace.constant(read_number(term.word))

    def _string(self, term: Term) -> str:
        return term.word

    def _absent(self, term: Term) -> None:
        return None

    def _slice(self, term: Term, *bounds: Any) -> slice:
        return slice(*bounds)

    def _keyword(self, term: Term, value: Any) -> Keyword:
        return Keyword(term.word, value)

    def _star(self, term: Term, items: Any) -> Starred:
        return Starred(pairs.sizes_of(self._trace, items))

    def _tuple(self, term: Term, *items: Any) -> tuple[Any, ...]:
        for item in items:
            if isinstance(item, tuple):
                raise Refusal("a tuple cannot hold another tuple", about=item)
        return tuple(self._expanded(items))

    def _operation(self, term: Term, *operands: Any) -> Any:
        return self.operate(term.word, *operands)

    def _attribute(self, term: Term, owner: Any) -> Any:
        return access.attribute(self._trace, owner, term.word)

    def _index(self, term: Term, owner: Any, *indexes: Any) -> Any:
        return access.subscript(self._trace, owner, list(indexes))

    def _call(self, term: Term, *arguments: Any) -> Any:
        return self._calls.call("", term.word, self._expanded(arguments), self.scope)

    def _method(self, term: Term, owner: Any, *arguments: Any) -> Any:
        if isinstance(owner, Module):
            return self._calls.call(owner.path, term.word, self._expanded(arguments), self.scope)
        return self._calls.call("Tensor", term.word, [owner, *self._expanded(arguments)], self.scope)

    def _expanded(self, values: Sequence[Any]) -> list[Any]:
        items = [item for value in values for item in (value.items if isinstance(value, Starred) else [value])]
        self._trace.spend(max(len(items) - len(values), 0))
        return items
