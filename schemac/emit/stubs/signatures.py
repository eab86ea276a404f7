"""Generates the `def` lines of a Python function's stub."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from schemac import ir
from schemac.emit.stubs.types import ARGUMENTS, DISPATCHER_ARGUMENTS, RETURNS, hint
from schemac.lowering.names import python_parameter
from schemac.lowering.python_literals import python_default
from schemac.lowering.python_parser import out_parameter, python_name
from schemac.lowering.tables import TypeTable


class CallRules(NamedTuple):
    """How Python's arguments reach an operator. The defaults are the rules of the dispatcher's own conversion."""

    types: TypeTable = DISPATCHER_ARGUMENTS
    empty_list_is_none: bool = False  # a list whose default is empty also takes None
    takes_varargs: bool = False  # `zeros(2, 3)` means `zeros((2, 3))`
    numbers_as_tensors: Collection[str] = ()  # the functions that take a number in place of a tensor
    keyword_aliases: Mapping[str, Sequence[str]] = {}  # NumPy's names for parameters, such as `axis` for `dim`
    rare_aliases: Mapping[str, Sequence[str]] = {}  # the same, but declared only for functions with overloads


class Parameter:
    """A parameter in a stub. `text` is how it is written, with its type hint and default."""

    __slots__ = ("default", "hint", "name", "text")

    def __init__(self, name: str, hint: str, default: str | None = None) -> None:
        self.name, self.hint, self.default = name, hint, default
        self.text = f"{python_parameter(name)}: {hint}{f' = {default}' if default else ''}"


class Parameters:
    """Turns schema arguments into stub parameters, and caches the result for each distinct argument."""

    def __init__(self, self_name: str, rules: CallRules) -> None:
        self._types, self._empty_list_is_none = rules.types, rules.empty_list_is_none
        self._self_name = self_name
        self._known: dict[str, Parameter] = {}

    def lower(self, arguments: Sequence[ir.Argument], takes_numbers: bool = False) -> list[Parameter]:
        """Returns a parameter for each argument. With `takes_numbers`, a Tensor parameter also accepts a number."""
        known = self._known
        lowered = [
            known.get(argument.text) or known.setdefault(argument.text, self._lower_one(argument))
            for argument in arguments
        ]
        if takes_numbers:
            return [
                Parameter(parameter.name, "Tensor | _Scalar") if parameter.hint == "Tensor" else parameter
                for parameter in lowered
            ]
        return lowered

    def _lower_one(self, argument: ir.Argument) -> Parameter:
        type_hint = hint(self._types, argument.type)
        if argument.default and argument.default.value == () and self._empty_list_is_none:
            type_hint += " | None"
        return Parameter(python_name(argument, self._self_name), type_hint, python_default(argument))


class Signatures:
    """Spells the signatures of Python functions under one set of call rules."""

    def __init__(self, self_name: str, rules: CallRules) -> None:
        self._rules = rules
        self._parameters = Parameters(self_name, rules)
        self._known: dict[Hashable, tuple[list[str], list[str]]] = {}

    def of_function(self, function: ir.PythonFunction, returns: Sequence[str]) -> list[str]:
        """Returns a function's `def` lines: its overloads in the order a call tries them, then with NumPy's names.

        `returns` has the return type of each overload.
        """
        usual, respelled = [], []
        head = f"def {function.name}(self" if function.is_method else f"def {function.name}("
        takes_numbers = function.name in self._rules.numbers_as_tensors
        is_overloaded = len(function.overloads) > 1
        for overload, result in zip(function.overloads, returns, strict=True):
            own, others = self._parameter_lists(overload, takes_numbers, is_overloaded)
            usual += [f"{head}{parameters}) -> {result}: ..." for parameters in own]
            respelled += [f"{head}{parameters}) -> {result}: ..." for parameters in others]
        is_operator = function.overloads[0].operator.name.is_dunder  # `x & y` has no keywords
        return list(dict.fromkeys(usual if is_operator else usual + respelled))

    def _parameter_lists(
        self, overload: ir.Overload, takes_numbers: bool, is_overloaded: bool
    ) -> tuple[list[str], list[str]]:
        """Returns an overload's parameter lists: those with its own names, and those with NumPy's names.

        A method's lists start with the comma that follows `self`. They are cached, since most functions take the same
        parameters as some other.
        """
        operator, outs = overload.operator, overload.outs
        shape = (overload.deprecation or operator).call_shape
        options = [argument.text for argument in (*outs, *operator.option_keywords)]
        key = (shape, overload.is_method, takes_numbers, is_overloaded, overload.out is None, *options)
        if key not in self._known:
            lower = self._parameters.lower
            positional = lower(overload.positional, takes_numbers)
            out = [_out(overload)] if overload.out else lower(outs)
            keywords = lower(overload.keywords) + out + lower(operator.option_keywords)
            # A function with one signature gets no rare aliases. They would make it overloaded, and mypy cannot call
            # an element of a list or dict of overloaded functions.
            aliases = {
                **self._rules.keyword_aliases,
                **(self._rules.rare_aliases if is_overloaded else {}),
            }
            forms = list(_spellings(positional, keywords, aliases))
            own, others = [join(*forms[0])], [join(*form) for form in forms[1:]]
            if self._rules.takes_varargs and _takes_varargs(overload):
                own.append(_join_varargs(positional[0], forms[0][1]))
            comma = ", " if overload.is_method else ""
            self._known[key] = [comma + text if text else "" for text in own], [comma + text for text in others]
        return self._known[key]


def _out(overload: ir.Overload) -> Parameter:
    """Returns the optional `out` parameter of an overload. It takes a tuple if there are several out arguments."""
    outs, name = overload.outs, out_parameter(overload)[0].name
    hints = [hint(ARGUMENTS, out.type) for out in outs]
    if len(outs) == 1:
        return Parameter(name, f"{hints[0].removesuffix(' | None')} | None", "None")
    as_list = " | list[Tensor]" if set(hints) == {"Tensor"} else ""
    return Parameter(name, f"tuple[{', '.join(hints)}]{as_list} | None", "None")


def plain_return(returns: Sequence[ir.Argument], table: TypeTable = RETURNS) -> str:
    """Returns the type hint for a schema's returns, ignoring their names: None, a single type or a tuple."""
    hints = [hint(table, result.type) for result in returns]
    if not hints:
        return "None"
    return hints[0] if len(hints) == 1 else f"tuple[{', '.join(hints)}]"


def definition(signatures: Sequence[str]) -> str:
    """Returns a function's `def` lines as one text, each under `@overload` if there are several."""
    return signatures[0] if len(signatures) == 1 else "@overload\n" + "\n@overload\n".join(signatures)


def _spellings(
    positional: list[Parameter], keywords: list[Parameter], aliases: Mapping[str, Sequence[str]]
) -> Iterator[tuple[list[Parameter], list[Parameter]]]:
    """Yields the positional and keyword parameters as they are, then once for each way to rename the required ones.

    A renamed parameter and all that follow it become keyword-only. An optional parameter needs no signature of its own,
    since its aliases are just more optional keywords.
    """
    parameters = positional + keywords
    taken = {parameter.name for parameter in parameters}
    others = {
        index: [Parameter(name, usual.hint, usual.default) for name in aliases[usual.name] if name not in taken]
        for index, usual in enumerate(parameters)
        if usual.name in aliases
    }
    required = [index for index in others if parameters[index].default is None]
    extra = [other for index in others if index not in required for other in others[index]]
    for choice in product(*([parameters[index], *others[index]] for index in required)):
        spelled, by_position = parameters + extra, len(positional)
        for index, parameter in zip(required, choice, strict=True):
            if parameter is not parameters[index]:
                spelled[index], by_position = parameter, min(by_position, index)
        yield spelled[:by_position], spelled[by_position:]


def join(positional: list[Parameter], keywords: list[Parameter]) -> str:
    """Returns the text of a parameter list, with `*` before the keyword-only parameters."""
    texts = []
    has_defaults = True  # a list without a default may follow a default in a schema, but not in Python
    for parameter in reversed(positional):
        has_defaults = has_defaults and parameter.default is not None
        is_unchanged = has_defaults or not parameter.default
        texts.append(parameter.text if is_unchanged else Parameter(parameter.name, parameter.hint).text)
    texts.reverse()
    star = ["*"] if keywords and not (texts and texts[-1].startswith("*")) else []
    return ", ".join([*texts, *star, *[keyword.text for keyword in keywords]])


def _takes_varargs(overload: ir.Overload) -> bool:
    """Whether the only positional parameter is an unsized list of integers, so `zeros(2, 3)` means `zeros((2, 3))`."""
    return [argument.type.text for argument in overload.positional] in (["int[]"], ["SymInt[]"])


def _join_varargs(sizes: Parameter, keywords: list[Parameter]) -> str:
    """Returns the text of a parameter list that takes `sizes` as one or more separate integers."""
    return ", ".join(
        [f"_first: _Int, /, *{python_parameter(sizes.name)}: _Int", *[keyword.text for keyword in keywords]]
    )
