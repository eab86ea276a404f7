"""Adds the steps of values to a graph, and keeps track of their dimensions and of what a call must check."""

from collections.abc import Sequence
from typing import Any

from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.graph import Graph, read_number
from schemac.formulas.integers import is_integer
from schemac.formulas.reading.extents import Extents
from schemac.formulas.reading.mistakes import Refusal, TooLarge
from schemac.formulas.reading.state import State
from schemac.formulas.reading.values import Value, wrong_kind

MAX_WORK = 20_000  # the terms of inlined functions, and the like; a formula of the most steps needs far fewer
_KEEPDIM = "reduce with `keepdim=True`, or write `.unsqueeze(-1)`"


class Trace:
    """One reading of a formula: the graph that it builds, and its `state` at the term that is being read."""

    def __init__(self, graph: Graph, extents: Extents | None = None) -> None:
        self.graph, self.steps, self.apply = graph, graph.steps, graph.apply
        self.extents, self.state = extents or Extents(), State()
        self.is_elementwise = graph.is_elementwise  # of the formula that is being read, which may be an inlined one
        self.checks: dict[int, str] = {}  # the conditions that a call requires, with their messages
        self.writable: set[str] = set()  # the arguments that the formula may update
        self.outside_loop: set[Value] = set()  # the local tensors that all items of the lists share
        self.updates = 0  # how many updates in place it has read
        self.slices: dict[tuple[int, int, int, int], int] = {}  # (step, start, stop, stride) -> what was written there
        self._work = 0

    def spend(self, work: int = 1) -> None:
        """Counts work, so that formulas that call each other many times end in an error and not in a long wait."""
        self._work += work
        if self._work > MAX_WORK:
            raise TooLarge(f"this formula expands to more than {MAX_WORK:,} terms")

    def need_general(self, what: str) -> None:
        """Refuses something that an elementwise formula cannot do."""
        if self.is_elementwise:
            raise Refusal(f"an elementwise formula cannot {what}", "use the key `formula:` in place of `elementwise:`")

    def constant(self, number: float) -> Value:
        return Value(self.graph.number(number))

    def literal(self, value: Any) -> float | None:
        """Returns the number that a value is, or None unless that is known at compile time."""
        is_literal = isinstance(value, Value) and value.given is None and self.steps[value.step].function == "number"
        return read_number(self.steps[value.step].text) if is_literal else None

    def integer(self, value: Any, what: str) -> int:
        """Returns the value of an integer that must be known at compile time."""
        number = self.literal(value)
        if number is None or not is_integer(number):
            raise Refusal(f"{what} must be an integer that is written in the formula", about=value)
        return int(number)

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, Value) and not self.steps[value.step].is_uniform

    def read(self, value: Any) -> int:
        """Returns the present step of a tensor, a number or a truth value."""
        if isinstance(value, bool):
            return self.apply("eq" if value else "ne", self.graph.number(0), self.graph.number(0))
        if not isinstance(value, Value):
            raise wrong_kind(value, "a tensor or a number")
        if value.given is not None and not self.decided(value.given):
            name = value.argument
            hint = f"use it under `if {name or '...'} is not None:`"
            raise Refusal(f"{f'`{name}`' if name else 'this'} may be None here", hint, value)
        return self.state.step_of(value)

    def decided(self, condition: int, state: State | None = None) -> bool | None:
        """Returns the truth of a uniform condition on the path of a state, or None if that does not decide it."""
        known, step = (state or self.state).known, self.steps[condition]
        if step.function == "not" and step.operands[0] in known:
            return not known[step.operands[0]]
        return known.get(condition)

    def number(self, value: Any) -> int:
        """Returns the step of a value for use as a number."""
        return self.as_number(self.read(value))

    def as_number(self, step: int) -> int:
        """Returns a step as a number. A condition becomes 1 where it is true, and 0 elsewhere."""
        if not self.steps[step].is_condition:
            return step
        if self.is_elementwise:
            return self.apply("where", step, self.graph.number(1), self.graph.number(0))
        return self.apply("as_number", step)

    def condition(self, value: Any) -> int:
        """Returns the step of a value for use as a mask. In an elementwise formula, an argument is true unless 0."""
        index = self.read(value)
        step = self.steps[index]
        if step.is_condition or step.function == "as_number":
            return index if step.is_condition else step.operands[0]
        if self.is_elementwise and (step.function == "argument" or value.argument):
            return self.apply("ne", index, self.graph.number(0))
        if self.is_elementwise or step.function == "number":
            raise Refusal("this is a number, not a condition", "compare it, as in `x != 0`", value)
        return self.apply("as_condition", index)

    def tensor(self, value: Any) -> int:
        """Returns the step of a value that must be a tensor."""
        step = self.number(value)
        if self.steps[step].is_uniform and not self.is_elementwise:
            raise Refusal("expected a tensor, and this is a number", about=value)
        return step

    def uniform(self, value: Any) -> int:
        """Returns the step of a value that must be a number."""
        step = self.number(value)
        if not self.steps[step].is_uniform:
            raise Refusal("expected a number, and this is a tensor", about=value)
        return step

    def columns(self, value: Any) -> int:
        """Returns the step of a tensor whose last dimension must be the columns."""
        self.need_general("work along a dimension")
        step = self.tensor(value)
        if value.has_dim is False:
            raise Refusal("this tensor has one value for each row, and no dimension of columns", _KEEPDIM)
        if value.has_dim is None:
            self.extents.with_columns.add(value.sources)
        return step

    def function(self, name: str, *operands: Any) -> Value:
        """Applies an elementwise function of the table of functions."""
        count = FUNCTIONS[name].conditions
        steps = [*map(self.condition, operands[:count]), *map(self.number, operands[count:])]
        return self.broadcast(self.apply(name, *steps), operands)

    def broadcast(self, step: int, operands: Sequence[Any]) -> Value:
        """Returns the value of a step whose shape is that of its `operands`, broadcast."""
        tensors = [operand for operand in operands if self.is_tensor(operand)]
        if self.graph.is_elementwise or not tensors:
            return Value(step)
        dims = {tensor.has_dim for tensor in tensors}
        has_dim = True if True in dims else False if False in dims else None
        undecided = frozenset[str]().union(*[tensor.sources for tensor in tensors if tensor.has_dim is None])
        if has_dim is None:
            self.extents.together.add(undecided)
        else:
            (self.extents.beside_columns if has_dim else self.extents.beside_squeezed).update(undecided)
        for tensor in tensors:
            if has_dim and tensor.has_dim is False:
                self._check_is_scalar(tensor)
        sources = [tensor.sources for tensor in tensors]
        return Value(step, has_dim, frozenset[str]().union(*sources if all(sources) else []), born=self.updates)

    def _check_is_scalar(self, tensor: Value) -> None:
        """A tensor without the dimension of columns can meet one that has it only if it has no dimension at all."""
        if not tensor.sources or tensor.sources & self.extents.unsqueezed:
            raise Refusal("this mixes a tensor that has the dimension of columns with one that has not", _KEEPDIM)
        names = ", ".join(f"`{name}`" for name in sorted(tensor.sources))
        is_scalar = self.apply("eq", self.apply("rank", self.as_number(tensor.step)), self.graph.number(0))
        self.check(is_scalar, f"{names} must have no dimensions, as it is used both for rows and for their elements")

    def new(self, step: int, has_dim: bool = True) -> Value:
        """Returns a tensor with memory of its own."""
        return Value(step, has_dim, born=self.updates)

    def view(self, step: int, base: Value, has_dim: bool = True) -> Value:
        """Returns a view of `base` with another shape."""
        return Value(step, has_dim, shares=base.owners, is_view=True, born=self.updates)

    def alias(self, step: int, base: Value, is_view: bool = False) -> Value:
        """Returns a tensor of the shape of `base`, which may have the same memory."""
        return Value(step, base.has_dim, base.sources, None, base.owners, is_view or base.is_view, self.updates)

    def check(self, condition: int, message: str) -> None:
        """Makes each call that takes the present path raise `message` unless the uniform `condition` holds."""
        if self.state.path is not None:
            condition = self.apply("choose", self.state.path, condition, self.read(True))
        self.checks.setdefault(condition, message)
