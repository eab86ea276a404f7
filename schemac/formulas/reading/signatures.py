"""Finds a function in the tables by its name, and matches the arguments of a call with its parameters."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from schemac.formulas.reading.composites import ALIASES, COMPOSITES
from schemac.formulas.reading.mistakes import Refusal
from schemac.formulas.reading.primitives import PRIMITIVES
from schemac.formulas.reading.values import Keyword

_ROWS: dict[str, str | Callable[..., Any]] = {**PRIMITIVES, **COMPOSITES}
_HEADS = {head.partition("(")[0]: head for head in _ROWS}
_SYNONYMS = {"axis": "dim", "keepdims": "keepdim", "dim": "axis"}
_HINTS = {
    **dict.fromkeys(("argmax", "argmin", "aminmax"), "for the extreme of each row, use `amax` or `amin`"),
    **{name[7:]: f"it is a method, as in `x.{name[7:]}()`" for name in _HEADS if name.startswith("Tensor.")},
    **dict.fromkeys(
        ("dropout", "rand_like", "randn_like", "bernoulli", "bernoulli_", "uniform_", "normal_"),
        "a formula draws no random numbers: draw them, or a mask, before the call and pass that tensor",
    ),
    **dict.fromkeys(("linear", "matmul", "mm", "bmm", "einsum"), "compute a matrix product outside the formula"),
    **dict.fromkeys(("transpose", "permute", "movedim", "t"), "move dimensions before or after the call"),
    **dict.fromkeys(("expand", "expand_as", "broadcast_to"), "leave it out, as tensors broadcast by themselves"),
    "around": "write `round(x)`",
}


class Signature(NamedTuple):
    """The parameters of a function, each with the text of its default or None."""

    name: str
    defaults: dict[str, str | None]
    positional: int  # how many of them can be given by position
    rest: str = ""  # the parameter that takes any further ones, as a tuple


class Builtin(NamedTuple):
    """A row of one of the tables."""

    signature: Signature
    body: str | Callable[..., Any]


@cache
def builtin(owner: str, name: str) -> Builtin | None:
    """Returns a function by its name. `owner` is the path of its module, `Tensor` for a method, or empty."""
    name = ALIASES.get(name, name)
    head = _HEADS.get(f"{owner}.{name}") or (None if owner == "math" else _HEADS.get(name))
    if head is None:
        return None
    words = head.partition("(")[2][:-1].split(", ")
    star = next((place for place, word in enumerate(words) if word[0] == "*"), len(words))
    parameters = [word.partition("=") for word in words if word[0] != "*"]
    defaults = {parameter: default or None for parameter, _, default in parameters}
    return Builtin(Signature(name, defaults, star, "".join(words[star : star + 1])[1:]), _ROWS[head])


def unknown_function(owner: str, name: str) -> Refusal:
    """Returns the mistake of calling a function that is in no table.

    It suggests another name only for a very close misspelling, since a similar name may be another function: `rrelu`
    is not `relu`.
    """
    from difflib import get_close_matches  # a clean run never pays for this import

    known = _known_names(owner == "math")
    distinct = [word for word in known if "_" not in word and word not in _HINTS]  # others have close relatives
    close = get_close_matches(name[:100].lower(), distinct, n=1, cutoff=0.92)
    hint = f"did you mean `{close[0]}`?" if close else f"the functions are {', '.join(known)}"
    return Refusal(f"unknown function `{name}`", _HINTS.get(name, hint), code="formula-name")


@cache
def _known_names(of_math: bool) -> list[str]:
    names = [name for name in _HEADS if name.startswith("math.") == of_math and name[0] != "_"]
    return sorted({name.rpartition(".")[2] for name in names})


def bind(signature: Signature, arguments: Sequence[Any], default: Callable[[str], Any]) -> dict[str, Any]:
    """Returns the value of each parameter, in their order. `default` evaluates the text of a default."""
    name, defaults, positional, rest = signature
    values = [argument for argument in arguments if not isinstance(argument, Keyword)]
    if len(values) > positional and not rest:
        raise Refusal(f"`{name}` takes {positional}, not {len(values)}, values by position", _usage(signature))
    given = dict(zip(defaults, values[:positional], strict=False))
    for keyword in arguments:
        if isinstance(keyword, Keyword):
            parameter = keyword.name if keyword.name in defaults else _SYNONYMS.get(keyword.name, "")
            if parameter not in defaults or parameter in given:
                message = f"`{name}` cannot take this `{keyword.name}`"
                raise Refusal(message, _usage(signature), keyword, "formula-name")
            given[parameter] = keyword.value
    for parameter, text in defaults.items():
        if parameter not in given:
            if text is None:
                raise Refusal(f"`{name}` needs a value for `{parameter}`", _usage(signature))
            given[parameter] = default(text)
    return {parameter: given[parameter] for parameter in defaults} | (
        {rest: tuple(values[positional:])} if rest else {}
    )


def _usage(signature: Signature) -> str:
    words = [name if default is None else f"{name}={default}" for name, default in signature.defaults.items()]
    if signature.rest or signature.positional < len(words):
        words.insert(signature.positional, f"*{signature.rest}")
    return f"it is `{signature.name}({', '.join(words)})`"
