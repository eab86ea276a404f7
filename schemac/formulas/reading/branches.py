"""Conditions that read no tensor's elements, and how the states and values of their two branches are merged."""

from typing import Any

from attrs import evolve

from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.state import State
from schemac.formulas.reading.trace import Trace
from schemac.formulas.reading.values import UNKNOWN, Pairs, Unusable, Value

Branch = tuple[State, Any]  # the state at the end of a branch, and its value


def truth(trace: Trace, value: Any) -> bool | int:
    """Returns whether a value is true, or the step of that condition if only a call can tell."""
    if value is UNKNOWN:
        return trace.apply("present")  # any condition will do to find the mistakes of both branches
    if value is None or isinstance(value, bool | str | tuple):
        return bool(value)
    if (number := trace.literal(value)) is not None:
        return bool(number)
    if trace.is_tensor(value):
        hint = "for elements, use `torch.where`, `&`, `|` and `~`; for an optional, write `is not None`"
        raise Refusal("this condition would read the elements of a tensor", hint, value)
    if (given := is_given(trace, value, trace.state)) is False:
        return False
    step = trace.read(value) if given is True else value.step
    step = step if trace.steps[step].is_condition else trace.apply("ne", step, trace.graph.number(0))
    step = step if given is True else choose(trace, given, step, given)
    decided = trace.decided(step)
    return step if decided is None else decided


def is_given(trace: Trace, value: Any, state: State) -> bool | int:
    """Returns whether a value is not None, or the step of that condition."""
    if not isinstance(value, Value) or value.given is None:
        return value is not None
    decided = trace.decided(value.given, state)
    return value.given if decided is None else decided


def negated(trace: Trace, condition: bool | int) -> bool | int:
    if isinstance(condition, bool):
        return not condition
    step = trace.steps[condition]
    return step.operands[0] if step.function == "not" else trace.apply("not", condition)


def as_value(condition: bool | int) -> bool | Value:
    return condition if isinstance(condition, bool) else Value(condition)


def choose(trace: Trace, condition: int, if_true: int, if_false: int) -> int:
    """Returns the step of `if_true if condition else if_false`."""
    are_conditions = trace.steps[if_true].is_condition and trace.steps[if_false].is_condition
    if if_true == if_false:
        return if_true
    if not are_conditions:
        if_true, if_false = trace.as_number(if_true), trace.as_number(if_false)
    if not trace.graph.is_elementwise:
        return trace.apply("choose", condition, if_true, if_false)
    if not are_conditions:
        return trace.apply("where", condition, if_true, if_false)
    otherwise = trace.apply("and", trace.apply("not", condition), if_false)
    return trace.apply("or", trace.apply("and", condition, if_true), otherwise)


def assume(trace: Trace, state: State, condition: int, holds: bool) -> None:
    """Records in `state` that a condition holds or does not, with what follows for its parts."""
    waiting = [(condition, holds)]
    while waiting:
        trace.spend()
        condition, holds = waiting.pop()
        step = trace.steps[condition]
        if state.known.get(condition) is holds:
            continue
        state.known[condition] = holds
        if step.function == "not":
            waiting.append((step.operands[0], not holds))
        elif step.function == "choose" and step.operands[0] == step.operands[2 if holds else 1]:
            waiting += [(part, holds) for part in step.operands[1:]]  # a true `and`, or a false `or`


def fork(trace: Trace, state: State, condition: int, holds: bool) -> State:
    """Returns a copy of `state` for the branch in which `condition` holds, or in which it does not."""
    trace.spend((len(state.names) + len(state.contents) + len(state.known)) // 16)
    branch, taken = state.copy(), condition if holds else negated(trace, condition)
    branch.path = taken if state.path is None else choose(trace, state.path, taken, state.path)
    assume(trace, branch, condition, holds)
    return branch


def join(trace: Trace, condition: int, first: State, second: State, path: int | None) -> None:
    """Continues after two branches, of which a call took the `first` if `condition` holds."""
    known = dict(first.known.items() & second.known.items())
    trace.state = state = State({}, {}, first.writes | second.writes, known, path)
    for tensor in first.contents | second.contents:
        steps = [branch.contents.get(tensor, tensor.step) for branch in (first, second)]
        state.contents[tensor] = choose(trace, condition, *steps)
    for owner in first.writes.keys() & second.writes.keys():
        times = [*first.writes[owner].items(), *second.writes[owner].items()]
        state.writes[owner] = dict(sorted(times, key=lambda write: write[1]))
    for name in first.names | second.names:
        try:
            if name not in first.names or name not in second.names:
                state.names[name] = _partly_bound(trace, name, condition, first, second)
            else:
                state.names[name] = merge(trace, condition, (first, first.names[name]), (second, second.names[name]))
        except Refusal as refusal:
            state.names[name] = Unusable(refusal)


def _partly_bound(trace: Trace, name: str, condition: int, first: State, second: State) -> Unusable:
    """Returns the value of a name that only one branch binds. It can be used under the same condition again."""
    branch, where = (first, condition) if name in first.names else (second, negated(trace, condition))
    refusal = Refusal(f"`{name}` has no value on some paths to here", "give it one in each branch", code="formula-name")
    return Unusable(refusal, where, branch.names[name])


def merge(trace: Trace, condition: int, first: Branch, second: Branch) -> Any:
    """Returns the value that is that of the `first` branch if `condition` holds, and else that of the `second`."""
    one, other = first[1], second[1]
    if one is other:
        return one
    if one is UNKNOWN or other is UNKNOWN:
        return UNKNOWN
    if isinstance(other, Unusable):
        return Unusable(other.refusal, condition, one)
    if isinstance(one, Unusable):
        return Unusable(one.refusal, negated(trace, condition), other)
    if isinstance(one, tuple) and isinstance(other, tuple) and len(one) == len(other):
        trace.spend(len(one))
        pairs = zip(one, other, strict=True)
        return tuple([merge(trace, condition, (first[0], left), (second[0], right)) for left, right in pairs])
    if isinstance(one, Pairs) and isinstance(other, Pairs):
        even, odd = merge(trace, condition, (first[0], (one.even, one.odd)), (second[0], (other.even, other.odd)))
        return Pairs(even, odd, one.are_stacked or other.are_stacked)
    if all(value is None or isinstance(value, Value | bool) for value in (one, other)):
        return _merge_values(trace, condition, first, second)
    if one != other:
        raise Refusal("the branches give this values of different kinds or dtypes", "let each branch give a tensor")
    return one


def _merge_values(trace: Trace, condition: int, *branches: Branch) -> Value | None:
    """Merges tensors or numbers, each of which may be None."""
    givens = [is_given(trace, value, state) for state, value in branches]
    present = [branch for branch, given in zip(branches, givens, strict=True) if given is not False]
    if not present:
        return None
    steps = [state.step_of(value) if isinstance(value, Value) else trace.read(value) for state, value in present]
    tensors = [value for _, value in present if trace.is_tensor(value)]
    given: int | None
    if all(isinstance(given, bool) for given in givens):
        given = None if all(givens) else condition if givens[0] else negated(trace, condition)
    else:
        given = choose(trace, condition, *[trace.read(as_value(given)) for given in givens])
    merged = trace.broadcast(choose(trace, condition, steps[0], steps[-1]), tensors)
    shares = frozenset[Value]().union(*[tensor.owners for tensor in tensors])
    return evolve(merged, given=given, shares=shares, is_view=any(tensor.is_view for tensor in tensors))
