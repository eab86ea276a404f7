"""Runs a function on proxies, once for each path through it."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from schemac.base.diagnostics import CompileError
from schemac.build.fuse.places import call_traced, place_of_exception
from schemac.build.fuse.proxies import NeedsNumber, Plain, Tensor
from schemac.build.fuse.signature import TENSOR, TENSORS, Parameter, Signature
from schemac.build.fuse.stand_ins import StandIns
from schemac.build.fuse.trace import Kind, Refusal, Step, Trace, Value

MAX_PATHS = 256
GIVEN = "given"
_tracing = threading.RLock()  # stand-ins must be taken back in the order in which they were bound

# For each parameter: GIVEN if it gets a proxy, and otherwise the None, True or False that it gets.
Case = tuple[object, ...]


class Path(NamedTuple):
    """One run. Each result has a value for each item of the lists, or just one. A run that raises has no results."""

    trace: Trace
    results: list[list[Value]] | None


def choices(parameter: Parameter) -> list[object]:
    """Returns what a parameter is traced with. Flags get real values, since no proxy can see `is True` or `is None`."""
    given: list[object] = [True, False] if parameter.type == "bool" else [GIVEN]
    return [*given, None] if parameter.is_optional else given


def trace_paths(function: Callable[..., object], signature: Signature) -> dict[Case, list[Path]]:
    """Returns the paths of each case. They are in the order of their answers, with true before false."""
    if math.prod(len(choices(parameter)) for parameter in signature.parameters) > MAX_PATHS:
        raise _too_many_paths(signature)
    with _tracing, torch.inference_mode(False), torch.enable_grad(), StandIns() as stand_ins:
        stand_ins.cover_limits()
        tracer = _Tracer(function, signature, stand_ins)
        try:
            return {
                case: list(tracer.paths(case, {})) for case in itertools.product(*map(choices, signature.parameters))
            }
        except Refusal as refusal:
            raise refusal.error from None


class _Tracer:
    def __init__(self, function: Callable[..., object], signature: Signature, stand_ins: StandIns) -> None:
        self._function, self._signature, self._stand_ins = function, signature, stand_ins
        self._count = 0

    def paths(self, case: Case, answers: dict[int, bool]) -> Iterator[Path]:
        """Yields the paths that give these answers. Each new condition is first true, and then replayed as false."""
        self._count += 1
        if self._count > MAX_PATHS:
            raise _too_many_paths(self._signature)
        path = self._run(case, answers, 1)
        if any(parameter.type == TENSORS for parameter in self._signature.parameters):
            for length in (2, 3):
                self._check_items_alike(path, self._run(case, path.trace.answers, length), length)
        yield path
        given = list(path.trace.answers.items())
        for index in reversed(range(len(answers), len(given))):
            for other in self.paths(case, dict([*given[:index], (given[index][0], False)])):
                self._check_same_start(path.trace, other.trace, index)
                yield other

    def _run(self, case: Case, answers: dict[int, bool], length: int) -> Path:
        """Calls the function once, with lists of the given length."""
        trace, parameters = Trace(self._signature.place, answers), self._signature.parameters
        values = {
            parameter.name: _proxy(parameter, trace, length) if choice is GIVEN else choice
            for parameter, choice in zip(parameters, case, strict=True)
        }
        keywords = {parameter.name: values.pop(parameter.name) for parameter in parameters if parameter.is_keyword_only}
        try:
            returned = call_traced(self._function, list(values.values()), keywords)
        except NeedsNumber as need:
            if not self._stand_ins.cover_numbers(need.namespace):
                need.refuse()
            return self._run(case, answers, length)
        except Exception as error:
            self._record_raise(error, trace, case)
            return Path(trace, None)
        trace.find_names()
        return Path(trace, self._results(returned, trace, length))

    def _record_raise(self, error: Exception, trace: Trace, case: Case) -> None:
        """Makes the user's own `raise` or `assert` the last step. Any other exception is a mistake in the function."""
        place, is_deliberate = place_of_exception(error)
        message = str(error).partition("\n")[0]
        if place is None or not is_deliberate:
            names = [parameter.name for parameter in self._signature.parameters]
            absent = " and ".join(f"`{name}`" for name, choice in zip(names, case, strict=True) if choice is None)
            hint = f"it was traced with None for {absent}" if absent else ""
            trace.refuse(f"this raises {type(error).__name__}: {message}", hint, place)
        trace.steps.append(Step(Kind.RAISE, message or type(error).__name__, (), place, 0, None))

    def _results(self, returned: Any, trace: Trace, length: int) -> list[list[Value]]:
        """Checks what the function has returned against its annotation."""
        signature = self._signature
        results = returned if signature.returns_tuple else () if returned is None else (returned,)
        if not isinstance(results, tuple) or list(map(_type_of, results)) != signature.returns:
            found = ", ".join(map(_type_of, returned if isinstance(returned, tuple) else [returned]))
            hint = "each result must be a tensor that is computed from the arguments"
            trace.refuse(f"the function returns ({found}), but is annotated ({', '.join(signature.returns)})", hint)
        values = [[item._value for item in ([result] if type(result) is Tensor else result)] for result in results]
        if any(value.trace is not trace for result in values for value in result):
            trace.refuse("a result was kept from another run of a fused function", "compute it in each call")
        if any(argument.item is not None for argument in trace.arguments):
            for type_, result in zip(signature.returns, values, strict=True):
                if type_ == TENSOR or [value.item for value in result] != list(range(length)):
                    trace.refuse("with lists as arguments, each result must be a list with a tensor for each item")
        return values

    def _check_items_alike(self, single: Path, several: Path, length: int) -> None:
        """Refuses a function that does not do to each item of longer lists what it does to a list of one."""
        expected = _outcome(single, 0)
        for item in range(length):
            if _outcome(several, item) != expected or several.trace.answers.keys() != single.trace.answers.keys():
                known = {step.key for step in single.trace.steps}
                place = next((step.place for step in several.trace.steps if step.key not in known), None)
                hint = "a fused function treats each index of its lists alike, and on its own"
                single.trace.refuse("this depends on the length of a list, or on a position in it", hint, place)

    def _check_same_start(self, first: Trace, second: Trace, test_index: int) -> None:
        """Refuses a function whose replay went another way before it reached the test that got another answer."""
        tests = [index for index, step in enumerate(first.steps) if step.kind is Kind.TEST]
        for step, replayed in itertools.zip_longest(first.steps[: tests[test_index] + 1], second.steps):
            if step and (replayed is None or step.key != replayed.key):
                hint = "it is run once for each path, so it must not depend on state that changes"
                first.refuse("the function does something else here when it is run again", hint, step.place)


def _proxy(parameter: Parameter, trace: Trace, length: int) -> object:
    if parameter.type == TENSORS:
        return [Tensor.of(trace.argument(parameter.name, item)) for item in range(length)]
    value = trace.argument(parameter.name)
    return Tensor.of(value) if parameter.type == TENSOR else Plain(value, int if parameter.type == "int" else float)


def _type_of(result: object) -> str:
    if isinstance(result, list) and all(type(item) is Tensor for item in result):
        return TENSORS
    if isinstance(result, torch.Tensor):
        return TENSOR if type(result) is Tensor else "a constant tensor"
    return "None" if result is None else result.__class__.__name__


def _outcome(path: Path, item: int) -> object:
    """Returns the keys of all that a run writes and returns for one item of the lists."""
    if path.results is None:
        return None
    writes = [step.key for step in path.trace.steps if step.writes and step.item == item]
    return writes, [result[min(item, len(result) - 1)].key for result in path.results]


def _too_many_paths(signature: Signature) -> CompileError:
    hint = "each flag, optional argument and condition on a number doubles them"
    return signature.place.error("formula-type", f"`{signature.name}` has more than {MAX_PATHS} paths", hint)
