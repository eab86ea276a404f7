"""Turns a parsed formula into the steps of a graph, resolving its names and checking its types."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from schemac.base.diagnostics import did_you_mean
from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.graph import Graph, read_number
from schemac.grammar.formula import FormulaText, Term

_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
_PUBLIC = [name for name, function in FUNCTIONS.items() if function.is_public]
# Functions that PyTorch or NumPy has under another name, each with a formula of equal values and gradients.
SAME_AS = {
    "maximum": "max(x, y)",
    "minimum": "min(x, y)",
    "clip": "clamp(x, y, z)",
    "clamp_min": "clamp(x, y, inf)",
    "clamp_max": "clamp(x, -inf, y)",
    "square": "x ** 2",
    "reciprocal": "1 / x",
    "expit": "sigmoid(x)",
    "around": "round(x)",
    "mish": "x * tanh(softplus(x))",
    **{f"arc{name}": f"a{name}(x)" for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
}
# (function, option, value) -> the function of the table that it stands for.
_FORMS = {("gelu", "approximate", "none"): "gelu", ("gelu", "approximate", "tanh"): "gelu_tanh"}
_UNKNOWN = -1  # stands for the step of a term with a mistake, so that the terms around it report nothing more


class Mistake(NamedTuple):
    """A problem in a formula, with the offset in the formula's text at which to report it."""

    code: str
    message: str
    offset: int
    hint: str = ""


class Reader:
    """Adds the steps of one parsed formula to a graph, and collects its `mistakes` and the names that it `used`.

    `names` maps each name that the formula may use to the index of its step. `is_derivative` is for the derivatives in
    the table of functions, which may also call the functions that are not public.
    """

    def __init__(self, graph: Graph, names: Mapping[str, int], is_derivative: bool = False) -> None:
        self.mistakes: list[Mistake] = []
        self.used: set[str] = set()
        self._graph, self._names, self._is_derivative = graph, dict(names), is_derivative

    def read(self, text: FormulaText) -> list[int]:
        """Adds the steps of the formula's named values and results, and returns the indexes of the results."""
        for name, term in text.bindings:
            value = self._value(term)
            if name.word in self._names:
                self._refuse("formula-name", f"`{name.word}` already has a value", name, "choose another name")
            self._names[name.word] = value
        results = list(map(self._value, text.results))
        for term, result in zip(text.results, results, strict=True):
            if result != _UNKNOWN and self._graph.steps[result].is_condition:
                self._refuse("formula-type", "a result cannot be a condition", term, "write `where(condition, 1, 0)`")
        return results

    def _value(self, root: Term) -> int:
        """Adds the steps of an expression and returns the index of its value. A stack takes the place of recursion."""
        values: list[int] = []
        for term in root.bottom_up():
            start = len(values) - len(term.operands)
            values[start:] = [self._applied(term, values[start:]) if term.operands else self._leaf(term)]
        return values[0]

    def _leaf(self, term: Term) -> int:
        """Returns the step of a term without operands: a literal, an argument, a named value or a constant."""
        word = term.word
        if term.kind == "number":
            return self._graph.number(read_number(word))
        if word in self._names:
            self.used.add(word)
            return self._names[word]
        if word in _CONSTANTS:
            return self._graph.number(_CONSTANTS[word])
        if self._is_derivative:
            return self._graph.apply(word)
        hint = f"call it, as in `{word}(x)`" if word in _PUBLIC else did_you_mean(word, self._names)
        return self._refuse("formula-name", f"`{word}` is not an argument, nor named before this", term, hint)

    def _applied(self, term: Term, operands: list[int]) -> int:
        """Returns the step of a call or an operation, after checking the function and its operands."""
        if term.kind == "call" and term.word not in _PUBLIC and not self._is_derivative:
            return self._refuse("formula-name", f"unknown function `{term.word}`", term, _function_hint(term.word))
        name = self._chosen_form(term)
        function = FUNCTIONS[name]
        if len(operands) != (arity := len(function.derivatives)):
            hint = "write `inf` or `-inf` for a bound that is absent" if term.word == "clamp" else ""
            return self._refuse("formula-type", f"`{term.word}` takes {arity}, not {len(operands)}, values", term, hint)
        if _UNKNOWN in operands:
            return _UNKNOWN
        count = function.conditions
        typed = [*map(self._as_condition, operands[:count], term.operands), *map(self._as_number, operands[count:])]
        return _UNKNOWN if _UNKNOWN in typed else self._graph.apply(name, *typed)

    def _chosen_form(self, term: Term) -> str:
        """Returns the name of the table's row that a call selects with its options, such as `approximate="tanh"`."""
        name = term.word
        for place, option in enumerate(term.options):
            form = _FORMS.get((term.word, option.name, option.value))
            if form is None or place > 0:
                known = [f'`{key}="{value}"`' for function, key, value in _FORMS if function == term.word]
                hint = f"it takes one of {', '.join(known)}" if known else "it takes no options"
                message = f"`{term.word}` cannot take this `{option.name}`"
                self.mistakes.append(Mistake("formula-name", message, option.offset, hint))
            name = form or name
        return name

    def _as_condition(self, value: int, term: Term) -> int:
        """Returns a step for use as a condition. An argument, such as a mask or a flag, is true unless it is zero."""
        step = self._graph.steps[value]
        if step.function == "argument":
            return self._graph.apply("ne", value, self._graph.number(0))
        if not step.is_condition:
            return self._refuse("formula-type", "this is a number, not a condition", term, "compare it, as in `x != 0`")
        return value

    def _as_number(self, value: int) -> int:
        """Returns a step for use as a number. A condition becomes 1 where it is true, and 0 elsewhere."""
        graph = self._graph
        if graph.steps[value].is_condition:
            return graph.apply("where", value, graph.number(1), graph.number(0))
        return value

    def _refuse(self, code: str, message: str, term: Term, hint: str) -> int:
        """Records a mistake at `term`, and returns `_UNKNOWN` to stand for the term's value."""
        self.mistakes.append(Mistake(code, message, term.offset, hint))
        return _UNKNOWN


def _function_hint(name: str) -> str:
    """Returns the hint for an unknown function.

    It suggests another name only for a very close misspelling, since a similar name may be another function: `elu` is
    not `relu`.
    """
    from difflib import get_close_matches  # a clean run never pays for this import

    if name in SAME_AS:
        return f"write `{SAME_AS[name]}`"
    if matches := get_close_matches(name[:100].lower(), _PUBLIC, n=1, cutoff=0.9):
        return f"did you mean `{matches[0]}`?"
    return f"the functions are {', '.join(sorted(_PUBLIC))}"
