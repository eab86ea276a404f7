"""Reads a function's annotations and defaults, and writes the operator's schema from them."""

import inspect
import linecache
import math
import re
import typing
from collections.abc import Callable, Collection, Sequence
from types import NoneType, UnionType
from typing import Any, NamedTuple

import torch

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.build.fuse.places import Place

TENSOR, TENSORS = "Tensor", "Tensor[]"
_NUMBERS = {float: "float", int: "int", bool: "bool"}
_DEFAULT_TYPES = {"float": (float, int), "int": (int,), "bool": (bool,)}
_PARAMETER_HINT = "annotate it as Tensor, float, int, bool, one of these `| None`, or list[Tensor]"
_RETURN_HINT = "annotate it as Tensor, list[Tensor], a tuple of these, or None"
_EMPTY = inspect.Parameter.empty


class Parameter(NamedTuple):
    """A parameter of a fused function. `type` is its schema type, without the mark of an optional."""

    name: str
    type: str
    is_optional: bool
    is_keyword_only: bool
    default: object


class Signature(NamedTuple):
    """What a function's annotations say. `place` is its `def`."""

    name: str
    parameters: list[Parameter]
    returns: list[str]  # the schema type of each result
    returns_tuple: bool
    place: Place

    def schema(self, updated: Collection[str], returns: Sequence[str]) -> str:
        """Returns the schema of an operator that writes to the `updated` arguments and has these results."""
        spelled: list[str] = []
        aliases = (chr(ord("a") + index % 26) * (1 + index // 26) for index in range(len(self.parameters)))
        for index, parameter in enumerate(self.parameters):
            if parameter.is_keyword_only and "*" not in spelled:
                spelled.append("*")
            type_ = parameter.type
            if parameter.name in updated:
                type_ = type_.replace(TENSOR, f"Tensor({next(aliases)}!)")
            default = f"={parameter.default!r}" if self._schema_has_default(index) else ""
            spelled.append(f"{type_}{'?' if parameter.is_optional else ''} {parameter.name}{default}")
        results = returns[0] if len(returns) == 1 else f"({', '.join(returns)})"
        return f"{self.name}({', '.join(spelled)}) -> {results}"

    def _schema_has_default(self, index: int) -> bool:
        """A schema cannot spell infinity, and no positional default may come before an argument that has none."""
        later = [parameter for parameter in self.parameters[index + 1 :] if not parameter.is_keyword_only]
        return all(
            parameter.default is not _EMPTY
            and (not isinstance(parameter.default, float) or math.isfinite(parameter.default))
            for parameter in [self.parameters[index], *later]
        )


def read_signature(function: Callable[..., object], scope: dict[str, Any]) -> Signature:
    """Reads the signature of a function. `scope` has the local names that annotations in strings may use."""
    original = inspect.unwrap(function)
    place, signature = Place(original.__code__), inspect.signature(function)
    scope = original.__globals__ | scope
    parameters = [_parameter(parameter, scope, place) for parameter in signature.parameters.values()]
    annotation = _evaluated(signature.return_annotation, scope, place, "->")
    returns_tuple = typing.get_origin(annotation) is tuple
    results = typing.get_args(annotation) if returns_tuple else () if annotation is NoneType else (annotation,)
    returns = list(map(_schema_type, results))
    if not {TENSOR, TENSORS}.issuperset(returns) or (returns_tuple and not returns):
        raise _error(place, "->", _unsupported("the result", annotation), _RETURN_HINT)
    return Signature(original.__name__, parameters, returns, returns_tuple, place)


def locate_in_def(place: Place, word: str) -> Location:
    """Returns the location of a word in a function's header, or of its `def` if the source is not at hand."""
    start = place.location()
    lines = linecache.getlines(start.path)[start.line - 1 :]
    for number, text in enumerate(lines, start.line):
        if match := re.search(rf"(?<!\w){re.escape(word)}(?![\w(])", text):
            return Location(start.path, number, match.start() + 1, text.rstrip("\n"))
        if text.partition("#")[0].rstrip().endswith(":"):
            break
    return start


def _parameter(parameter: inspect.Parameter, scope: dict[str, Any], place: Place) -> Parameter:
    name, default = parameter.name, parameter.default
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise _error(place, name, f"a fused function cannot take `{parameter}`", "name each parameter")
    if name in ("torch", "F", "math"):
        raise _error(place, name, f"a formula needs the name `{name}` for a module", "rename the parameter")
    annotation = _evaluated(parameter.annotation, scope, place, name)
    is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
    choices = typing.get_args(annotation) if is_union else (annotation,)
    given = [choice for choice in choices if choice is not NoneType]
    type_ = _schema_type(given[0]) if len(given) == 1 else ""
    if not type_:
        raise _error(place, name, _unsupported(f"`{name}`", annotation), _PARAMETER_HINT)
    is_optional = len(choices) > 1 or default is None
    if default is not _EMPTY and default is not None:
        if not isinstance(default, _DEFAULT_TYPES.get(type_, ())):
            raise _error(place, name, f"the default of `{name}` is a {type(default).__name__}, not a {type_}")
        default = {"float": float, "int": int, "bool": bool}[type_](default)
    return Parameter(name, type_, is_optional, parameter.kind is parameter.KEYWORD_ONLY, default)


def _evaluated(annotation: object, scope: dict[str, Any], place: Place, word: str) -> object:
    """Resolves the strings in an annotation, and takes off `Annotated`."""

    def holder() -> None: ...

    holder.__annotations__ = {"value": annotation}
    try:
        return typing.get_type_hints(holder, scope)["value"]
    except Exception as error:  # an annotation in a string is any expression
        raise _error(place, word, f"the annotation `{annotation}` cannot be evaluated: {error}") from None


def _schema_type(annotation: object) -> str:
    """Returns the schema type of an annotation, or an empty string if it has none."""
    if isinstance(annotation, type):
        return TENSOR if issubclass(annotation, torch.Tensor) else _NUMBERS.get(annotation, "")
    items = list(map(_schema_type, typing.get_args(annotation)))
    return TENSORS if typing.get_origin(annotation) in (list, Sequence) and items == [TENSOR] else ""


def _unsupported(what: str, annotation: object) -> str:
    if annotation is _EMPTY:
        return f"{what} has no annotation"
    return f"{what} cannot be `{inspect.formatannotation(annotation)}` in a fused function"


def _error(place: Place, word: str, message: str, hint: str = "") -> CompileError:
    return CompileError(Diagnostic("formula-entry", message, locate_in_def(place, word), hint))
