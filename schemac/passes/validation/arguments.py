"""Rules for a single argument or return, which do not depend on the rest of its schema."""

import keyword
from collections.abc import Iterable, Iterator

from schemac import ir
from schemac.context import Context
from schemac.lowering.names import SCHEMA_KEYWORDS, has_reserved_prefix
from schemac.passes.validation.defaults import default_mistake
from schemac.passes.validation.names import prefix_message

Mistake = tuple[str, str, str]  # code, message, hint
_DICT_KEYS = frozenset({"int", "SymInt", "float", "complex", "bool", "str", "Tensor", "Device"})
_CPP_SPELLINGS = {"double": "float", "int64_t": "int", "long": "int", "string": "str", "tensor": "Tensor", "void": "()"}


def check_arguments(operators: Iterable[ir.Operator], context: Context) -> None:
    """Reports the mistakes in all arguments and returns. Each distinct argument and type is checked only once."""
    known: dict[str, list[Mistake]] = {}
    known_types: dict[str, list[Mistake]] = {}
    for operator in operators:
        for argument in operator.schema.arguments + operator.schema.returns:
            if (mistakes := known.get(argument.text)) is None:
                if argument.annotated_type.text not in known_types:
                    known_types[argument.annotated_type.text] = list(_annotation_mistakes(argument, context))
                mistakes = known[argument.text] = [*known_types[argument.annotated_type.text], *_mistakes(argument)]
            for code, message, hint in mistakes:
                word = argument.leaf if code == "unknown-type" else argument.name or argument.leaf
                context.report(operator, code, message, word=word, hint=hint)


def _mistakes(argument: ir.Argument) -> Iterator[Mistake]:
    """Yields the mistakes in an argument's name and default."""
    if argument.name in SCHEMA_KEYWORDS:
        yield "reserved-name", f"PyTorch cannot read a schema that has the name `{argument.name}`", ""
    elif has_reserved_prefix(argument.name):
        yield "reserved-name", prefix_message(argument.name), ""
    elif argument.name == "__debug__":
        yield "reserved-name", f"generated Python needs the name `{argument.name}`", ""
    elif keyword.iskeyword(argument.name):
        yield "python-keyword", f"`{argument.name}` is a Python keyword", ""
    if argument.default and (mistake := default_mistake(argument.type, argument.default)):
        yield "bad-default", f"the default of `{argument.name}` {mistake[0]}", mistake[1]


def _annotation_mistakes(argument: ir.Argument, context: Context) -> Iterator[Mistake]:
    """Yields the mistakes in an argument's type and alias annotation."""
    for type_ in argument.type.walk():
        yield from _type_mistakes(type_, context)
    if _has_inner_size(argument.type):
        yield "bad-type", f"in `{argument.type}`, PyTorch reads a size only on the outermost list", ""
    if argument.annotated_type != argument.type and not _has_aten_alias(argument):
        hint = "ATen writes one-letter sets on `Tensor`, as in `Tensor(a!)`, `Tensor(a!)?` or `Tensor(a -> *)[]`"
        yield "alias-form", f"ATen has no use for the annotation in `{argument.annotated_type}`", hint


def _type_mistakes(type_: ir.Type, context: Context) -> Iterator[Mistake]:
    """Yields the mistakes in one level of a type. The caller visits the types inside it."""
    if isinstance(type_, ir.NamedType) and not type_.is_class and type_.name not in context.profile.types:
        hint = f"did you mean `{_CPP_SPELLINGS[type_.name]}`?" if type_.name in _CPP_SPELLINGS else ""
        yield "unknown-type", f"an operator here cannot have the type `{type_}`", hint
    elif isinstance(type_, ir.GenericType):
        yield "aten-type", f"ATen's operators cannot have the type `{type_}`", ""
        if type_.name == "Dict" and type_.parameters[0].text not in _DICT_KEYS:
            yield "bad-type", f"`{type_.parameters[0]}` cannot be the key of a Dict", ""
        elif type_.name == "Union" and len(set(type_.parameters)) < 2:
            yield "bad-type", "a Union needs two different types", ""
    elif isinstance(type_, ir.ListType) and type_.element.text == "bool" and type_.size is None:
        yield "aten-type", "ATen's lists of bool need a size", "write, for example, `bool[3]`"


def _has_inner_size(type_: ir.Type) -> bool:
    """Whether a list with a size stands inside another list or a container, as in `int[2][]`."""
    outermost = type_.element if isinstance(type_, ir.OptionalType) else type_
    return any(
        isinstance(inner, ir.ListType) and inner.size is not None and inner is not outermost for inner in type_.walk()
    )


def _has_aten_alias(argument: ir.Argument) -> bool:
    """Whether an alias annotation has a form that ATen uses: one-letter sets on `Tensor`, `Tensor?` or `Tensor[]`."""
    alias = argument.alias
    if alias is None or argument.annotated_type.text not in [f"Tensor{alias}{suffix}" for suffix in ("", "?", "[]")]:
        return False
    names = alias.sets + (() if alias.sets_after == ("*",) else alias.sets_after)
    is_ambiguous = len(alias.sets) > 1 and (alias.is_write or len(alias.sets_after) > 1)
    return bool(alias.sets) and not is_ambiguous and all(len(name) == 1 and name.islower() for name in names)
