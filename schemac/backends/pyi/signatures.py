"""The `def` lines of one Python function."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from schemac import ir
from schemac.backends.pyi.types import ARGUMENTS, RETURNS, hint, python_default
from schemac.lowering.names import python_parameter
from schemac.lowering.python_parser import python_name
from schemac.profiles import Profile


class Parameter(NamedTuple):
    name: str
    hint: str
    default: str | None = None

    @property
    def text(self) -> str:
        annotated = f"{python_parameter(self.name)}: {self.hint}"
        return f"{annotated} = {self.default}" if self.default else annotated


class Signatures:
    """Spells overloads. It lowers each distinct argument once."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._parameters: dict[str, Parameter] = {}

    def of_function(self, function: ir.PythonFunction, returns: Sequence[str]) -> list[str]:
        """The overloads in the order in which a call tries them, then the same in NumPy's spellings."""
        usual, respelled = [], []
        for overload, result in zip(function.overloads, returns, strict=True):
            head = f"def {function.name}({'self, ' * function.is_method}"
            positional, keywords = self._lower(overload)
            forms = list(_spellings(positional, keywords, self._profile.python_keyword_aliases))
            lines = [f"{(head + _join(*form)).removesuffix(', ')}) -> {result}: ..." for form in forms]
            usual.append(lines[0])
            respelled += lines[1:]
            if self._profile.python_varargs and _takes_varargs(overload):
                usual.append(f"{head}{_join_varargs(positional[0], forms[0][1])}) -> {result}: ...")
        return list(dict.fromkeys(usual + respelled))

    def _lower(self, overload: ir.Overload) -> tuple[list[Parameter], list[Parameter]]:
        positional = self._all(overload.positional)
        if overload.operator.name.name in self._profile.python_numbers_as_tensors:
            positional = [
                each._replace(hint="Tensor | _Scalar") if each.hint == "Tensor" else each for each in positional
            ]
        out = self._out(overload.outs) if overload.out else self._all(overload.outs)
        return positional, self._all(overload.keywords) + out + self._all(overload.operator.option_keywords)

    def _all(self, arguments: Sequence[ir.Argument]) -> list[Parameter]:
        known = self._parameters
        return [known.get(each.text) or known.setdefault(each.text, self._one(each)) for each in arguments]

    def _one(self, argument: ir.Argument) -> Parameter:
        type_hint = hint(ARGUMENTS, argument.type)
        if argument.default and argument.default.value == ():
            type_hint += " | None"  # the parser knows this default as None
        return Parameter(python_name(argument, self._profile.python_self), type_hint, python_default(argument))

    def _out(self, outs: Sequence[ir.Argument]) -> list[Parameter]:
        if len(outs) == 1:
            return [Parameter(outs[0].name, f"{hint(ARGUMENTS, outs[0].type)} | None", "None")]
        return [Parameter("out", f"tuple[{', '.join(['Tensor'] * len(outs))}] | list[Tensor] | None", "None")]


def plain_return(returns: Sequence[ir.Argument]) -> str:
    hints = [hint(RETURNS, each.type) for each in returns]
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
        index: [each._replace(name=name) for name in aliases[each.name] if name not in taken]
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


def _join(positional: list[Parameter], keywords: list[Parameter]) -> str:
    texts = []
    has_defaults = True  # a list without a default may follow a default in a schema, but not in Python
    for each in reversed(positional):
        has_defaults = has_defaults and each.default is not None
        texts.append(each.text if has_defaults or not each.default else each._replace(default=None).text)
    texts.reverse()
    return ", ".join([*texts, "*", *[each.text for each in keywords]] if keywords else texts)


def _takes_varargs(overload: ir.Overload) -> bool:
    """The parser reads `zeros(2, 3)` as `zeros((2, 3))` when a list of integers is all that is positional."""
    if len(overload.positional) != 1:
        return False
    type_ = overload.positional[0].type
    listed = type_.element if isinstance(type_, ir.OptionalType) else type_
    return isinstance(listed, ir.ListType) and listed.element.text in ("int", "SymInt")


def _join_varargs(sizes: Parameter, keywords: list[Parameter]) -> str:
    return ", ".join([f"_first: _Int, /, *{python_parameter(sizes.name)}: _Int", *[each.text for each in keywords]])
