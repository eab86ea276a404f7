"""Gives the terms of a formula their meaning and their types."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from schemac.base.diagnostics import did_you_mean
from schemac.formulas.functions import FUNCTIONS
from schemac.formulas.graph import Graph, read_number
from schemac.grammar.formula import FormulaText, Term

_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
_PUBLIC = [name for name, function in FUNCTIONS.items() if function.is_public]
# Functions that PyTorch or NumPy has under another name, each with the formula that has its values and gradients.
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
_UNKNOWN = -1  # the value of a term with a mistake, which is not reported again


class Mistake(NamedTuple):
    code: str
    message: str
    offset: int
    hint: str = ""


class Reader:
    """`names` are the steps that the formula can name. The table's derivatives may also call private functions."""

    def __init__(self, graph: Graph, names: Mapping[str, int], is_derivative: bool = False) -> None:
        self.mistakes: list[Mistake] = []
        self.used: set[str] = set()
        self._graph, self._names, self._is_derivative = graph, dict(names), is_derivative

    def read(self, text: FormulaText) -> list[int]:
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
        values: list[int] = []
        for term in root.bottom_up():
            start = len(values) - len(term.operands)
            values[start:] = [self._applied(term, values[start:]) if term.operands else self._leaf(term)]
        return values[0]

    def _leaf(self, term: Term) -> int:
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
        """The function of the table that a call means, given its options."""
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
        """An argument may be a mask or a flag."""
        step = self._graph.steps[value]
        if step.function == "argument":
            return self._graph.apply("ne", value, self._graph.number(0))
        if not step.is_condition:
            return self._refuse("formula-type", "this is a number, not a condition", term, "compare it, as in `x != 0`")
        return value

    def _as_number(self, value: int) -> int:
        graph = self._graph
        return (
            graph.apply("where", value, graph.number(1), graph.number(0)) if graph.steps[value].is_condition else value
        )

    def _refuse(self, code: str, message: str, term: Term, hint: str) -> int:
        self.mistakes.append(Mistake(code, message, term.offset, hint))
        return _UNKNOWN


def _function_hint(name: str) -> str:
    """Advice for an unknown function. Only a near misspelling gets a guess, since `elu` is not `relu`."""
    from difflib import get_close_matches  # a clean run never pays for this import

    if name in SAME_AS:
        return f"write `{SAME_AS[name]}`"
    if matches := get_close_matches(name[:100].lower(), _PUBLIC, n=1, cutoff=0.9):
        return f"did you mean `{matches[0]}`?"
    return f"the functions are {', '.join(sorted(_PUBLIC))}"
