"""The `def` lines of one Python function."""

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
    __slots__ = ("default", "hint", "name", "text")

    def __init__(self, name: str, hint: str, default: str | None = None) -> None:
        self.name, self.hint, self.default = name, hint, default
        self.text = f"{python_parameter(name)}: {hint}{f' = {default}' if default else ''}"


class Parameters:
    """Lowers each distinct argument once."""

    def __init__(self, self_name: str, rules: CallRules) -> None:
        self._types, self._empty_list_is_none = rules.types, rules.empty_list_is_none
        self._self_name = self_name
        self._known: dict[str, Parameter] = {}

    def lower(self, arguments: Sequence[ir.Argument], takes_numbers: bool = False) -> list[Parameter]:
        known = self._known
        lowered = [known.get(each.text) or known.setdefault(each.text, self._one(each)) for each in arguments]
        if takes_numbers:
            return [Parameter(each.name, "Tensor | _Scalar") if each.hint == "Tensor" else each for each in lowered]
        return lowered

    def _one(self, argument: ir.Argument) -> Parameter:
        type_hint = hint(self._types, argument.type)
        if argument.default and argument.default.value == () and self._empty_list_is_none:
            type_hint += " | None"
        return Parameter(python_name(argument, self._self_name), type_hint, python_default(argument))


class Signatures:
    def __init__(self, self_name: str, rules: CallRules) -> None:
        self._rules = rules
        self._parameters = Parameters(self_name, rules)
        self._known: dict[Hashable, tuple[list[str], list[str]]] = {}

    def of_function(self, function: ir.PythonFunction, returns: Sequence[str]) -> list[str]:
        """The overloads in the order in which a call tries them, then the same in NumPy's spellings."""
        usual, respelled = [], []
        head = f"def {function.name}({'self' * function.is_method}"
        takes_numbers = function.name in self._rules.numbers_as_tensors
        is_overloaded = len(function.overloads) > 1
        for overload, result in zip(function.overloads, returns, strict=True):
            own, others = self._parameter_lists(overload, takes_numbers, is_overloaded)
            usual += [f"{head}{each}) -> {result}: ..." for each in own]
            respelled += [f"{head}{each}) -> {result}: ..." for each in others]
        is_operator = function.overloads[0].operator.name.is_dunder  # `x & y` has no keywords
        return list(dict.fromkeys(usual if is_operator else usual + respelled))

    def _parameter_lists(
        self, overload: ir.Overload, takes_numbers: bool, is_overloaded: bool
    ) -> tuple[list[str], list[str]]:
        """Most functions take the same as some other, so these are remembered."""
        operator, outs = overload.operator, overload.outs
        shape = (overload.deprecation or operator).call_shape
        options = [each.text for each in (*outs, *operator.option_keywords)]
        key = (shape, overload.is_method, takes_numbers, is_overloaded, overload.out is None, *options)
        if key not in self._known:
            lower = self._parameters.lower
            positional = lower(overload.positional, takes_numbers)
            out = [_out(overload)] if overload.out else lower(outs)
            keywords = lower(overload.keywords) + out + lower(operator.option_keywords)
            # Rare names must not make overloads of a lone signature: mypy cannot call a table of such functions.
            aliases = {
                **self._rules.keyword_aliases,
                **(self._rules.rare_aliases if is_overloaded else {}),
            }
            forms = list(_spellings(positional, keywords, aliases))
            own, others = [join(*forms[0])], [join(*form) for form in forms[1:]]
            if self._rules.takes_varargs and _takes_varargs(overload):
                own.append(_join_varargs(positional[0], forms[0][1]))
            comma = ", " * overload.is_method
            self._known[key] = [each and comma + each for each in own], [comma + each for each in others]
        return self._known[key]


def _out(overload: ir.Overload) -> Parameter:
    outs, name = overload.outs, out_parameter(overload)[0].name
    hints = [hint(ARGUMENTS, each.type) for each in outs]
    if len(outs) == 1:
        return Parameter(name, f"{hints[0].removesuffix(' | None')} | None", "None")
    as_list = " | list[Tensor]" * (set(hints) == {"Tensor"})
    return Parameter(name, f"tuple[{', '.join(hints)}]{as_list} | None", "None")


def plain_return(returns: Sequence[ir.Argument], table: TypeTable = RETURNS) -> str:
    hints = [hint(table, each.type) for each in returns]
    return hints[0] if len(hints) == 1 else f"tuple[{', '.join(hints)}]" if hints else "None"


def definition(signatures: Sequence[str]) -> str:
    return signatures[0] if len(signatures) == 1 else "@overload\n" + "\n@overload\n".join(signatures)


def _spellings(
    positional: list[Parameter], keywords: list[Parameter], aliases: Mapping[str, Sequence[str]]
) -> Iterator[tuple[list[Parameter], list[Parameter]]]:
    """The signature as it is, then once for each way to respell its required parameters.

    An optional parameter needs no signature of its own: its other names are just more optional keywords.
    """
    parameters = positional + keywords
    taken = {each.name for each in parameters}
    others = {
        index: [Parameter(name, each.hint, each.default) for name in aliases[each.name] if name not in taken]
        for index, each in enumerate(parameters)
        if each.name in aliases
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
    texts = []
    has_defaults = True  # a list without a default may follow a default in a schema, but not in Python
    for each in reversed(positional):
        has_defaults = has_defaults and each.default is not None
        texts.append(each.text if has_defaults or not each.default else Parameter(each.name, each.hint).text)
    texts.reverse()
    star = ["*"] if keywords and not (texts and texts[-1].startswith("*")) else []
    return ", ".join([*texts, *star, *[each.text for each in keywords]])


def _takes_varargs(overload: ir.Overload) -> bool:
    """The parser reads `zeros(2, 3)` as `zeros((2, 3))`, when all that is positional is a list of any length."""
    return [each.type.text for each in overload.positional] in (["int[]"], ["SymInt[]"])


def _join_varargs(sizes: Parameter, keywords: list[Parameter]) -> str:
    return ", ".join([f"_first: _Int, /, *{python_parameter(sizes.name)}: _Int", *[each.text for each in keywords]])
