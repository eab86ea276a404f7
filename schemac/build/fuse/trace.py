"""The record of one run of a function on proxies: a list of steps, each with its text in the formula language."""

import dis
import enum
import itertools
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import NoReturn

import torch
from attrs import define, field

from schemac.base.diagnostics import CompileError
from schemac.build.fuse.places import Place, user_frames

_MAX_CONDITIONS = 64  # on one path; this ends a `while` on a number, which would be true for ever
_DTYPE_NAMES = {"dtype", *(name for name, value in vars(torch).items() if isinstance(value, torch.dtype))}


class Refusal(BaseException):
    """Carries an error out of the traced function, past any `except Exception` of the user's."""

    def __init__(self, error: CompileError) -> None:
        self.error = error


class Kind(enum.Enum):
    """What a step's text is."""

    EXPRESSION = enum.auto()  # gives one value
    ATTRIBUTE = enum.auto()  # the same, but kept even if it is not used, since `is None` may have tested it
    UNPACKING = enum.auto()  # gives several values
    STATEMENT = enum.auto()  # writes to its last operand
    TEST = enum.auto()  # a condition on which the paths part
    RETURN = enum.auto()
    RAISE = enum.auto()  # the text is the message


@define(eq=False)
class Value:
    """An argument, or a result of a step. Runs that start with the same steps give their values the same numbers."""

    trace: "Trace"
    number: int
    key: int  # equal for values that are computed in the same way, whichever item of a list they are for
    item: int | None  # the index of the list items that it depends on
    frames: Sequence[FrameType] = ()  # those that were running when it was made
    argument: str = ""  # the parameter whose very tensor or number it is
    name: str = ""  # the variable that the user assigned it to
    parameter: str = ""  # the helper's parameter that it was passed as


@define(eq=False)
class Step:
    """One operation. In its text, `_0`, `_1` and so on stand for the operands, in the order of their evaluation."""

    kind: Kind
    text: str
    operands: Sequence[Value]
    place: Place
    key: int
    item: int | None
    writes: Value | None = None
    results: list[Value] = field(factory=list)
    answer: bool = True  # of a test


class Holder:
    """The base of the proxies that stand for a value."""

    _value: Value


class Trace:
    """One run of a function. `answers` has the outcome of each condition by its key, and a new one is true."""

    def __init__(self, start: Place, answers: dict[int, bool]) -> None:
        self.start, self.answers = start, dict(answers)
        self.steps: list[Step] = []
        self.arguments: list[Value] = []
        self._count = 0
        self._frames: list[FrameType] = []
        self._tested: set[int] = set()
        self._checked: set[CodeType] = set()
        self._writes: dict[int | None, int] = {}  # how many each item has seen

    def argument(self, name: str, item: int | None = None) -> Value:
        self.arguments.append(self._value(hash(name), item))
        self.arguments[-1].argument = name
        return self.arguments[-1]

    def add(
        self, kind: Kind, text: str, operands: Sequence[Value], results: int = 1, writes: Value | None = None
    ) -> Step:
        """Records a step at the place that the user's code has reached."""
        self.find_names()
        self._check(operands, writes)
        item = next((operand.item for operand in operands if operand.item is not None), None)
        key = hash((text, self._writes.get(item, 0) if item is not None else 0, *[value.key for value in operands]))
        step = Step(kind, text, operands, self.place(), key, item, writes)
        step.results = [self._value(hash((key, index)), item) for index in range(results)]
        if writes:
            self._writes[item] = self._writes.get(item, 0) + 1
        self.steps.append(step)
        return step

    def decide(self, condition: Value) -> bool:
        """Returns the answer that this run gives to a condition, and records it unless it was asked before."""
        answer = self.answers.setdefault(condition.key, True)
        if condition.key not in self._tested:
            self._tested.add(condition.key)
            if len(self._tested) > _MAX_CONDITIONS:
                message = f"one path has more than {_MAX_CONDITIONS} conditions"
                self.refuse(message, "a loop in a fused function needs a constant count")
            self.add(Kind.TEST, "_0", [condition], results=0).answer = answer
        return answer

    def place(self) -> Place:
        frames = user_frames()
        return Place(frames[0].f_code, frames[0].f_lasti) if frames else self.start

    def refuse(self, message: str, hint: str = "", place: Place | None = None) -> NoReturn:
        raise Refusal((place or self.place()).error("formula-type", message, hint))

    def find_names(self) -> None:
        """Names values after the variables that hold them, also in frames that have returned since the last step."""
        frames = user_frames()
        for frame in dict.fromkeys([*reversed(frames), *reversed(self._frames)]):
            self._check_identity_tests(frame.f_code)
            for name, held in list(frame.f_locals.items()):
                if issubclass(type(held), Holder) and name.isidentifier() and name.isascii():
                    value = held._value
                    value.parameter = value.parameter or name
                    value.name = value.name or (name if frame in value.frames else "")
        self._frames = frames

    def _value(self, key: int, item: int | None) -> Value:
        self._count += 1
        return Value(self, self._count, key, item, self._frames)

    def _check(self, operands: Sequence[Value], writes: Value | None) -> None:
        if any(operand.trace is not self for operand in operands):
            self.refuse("this value was kept from another run of a fused function", "compute it in each call")
        if not torch.is_grad_enabled():
            hint = "put `torch.no_grad()` above `@schemac.fuse`, or around the call"
            self.refuse("a fused function cannot turn gradients off", hint)
        hint = "a fused function treats each index of its lists alike, and on its own"
        if len({operand.item for operand in operands} - {None}) > 1:
            self.refuse("this combines different items of a list", hint)
        if writes and writes.item is None and any(argument.item is not None for argument in self.arguments):
            self.refuse("this updates a tensor that all items of the lists share", hint)

    def _check_identity_tests(self, code: CodeType) -> None:
        """Refuses `x.dtype is torch.half`. No proxy can see an `is`, so it would be false for each dtype."""
        if code in self._checked:
            return
        self._checked.add(code)
        if _DTYPE_NAMES.isdisjoint(code.co_names):
            return
        instructions = list(dis.get_instructions(code))
        for before, instruction in itertools.pairwise(instructions):
            if instruction.opname == "IS_OP" and before.opname == "LOAD_ATTR" and before.argval in _DTYPE_NAMES:
                self.refuse("`is` cannot compare dtypes here", "use `==`", Place(code, instruction.offset))
