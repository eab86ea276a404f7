"""Builds IR values while Lark parses: one method for each rule of schema.lark."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lark import Token

from schemac import ir
from schemac.base.diagnostics import did_you_mean
from schemac.grammar.errors import ParseError
from schemac.grammar.literals import literal
from schemac.ir.types import BUILT_IN_TYPES

MAX_TYPE_DEPTH = 32
Children = Sequence[Any]
_BUILT_IN = {name: ir.NamedType(name) for name in BUILT_IN_TYPES}
_PYTHON_SPELLINGS = {"Optional": "write `Tensor?` for `Optional[Tensor]`", "List": "write `int[]` for `List[int]`"}
_GENERIC_ARITY = {"Dict": 2, "Future": 1, "RRef": 1, "Await": 1}


class ArgumentList(NamedTuple):
    """The parameters or the returns of a schema, split at the `*`."""

    positional: tuple[ir.Argument, ...]
    keyword_only: tuple[ir.Argument, ...]
    is_open: bool  # ends in `...`


def operator_name(text: str) -> ir.OperatorName:
    """Splits the text of an OPERATOR token into its namespace, name and overload."""
    namespace, _, local = "".join(text.split()).rpartition("::")
    name, _, overload = local.partition(".")
    return ir.OperatorName(name, overload, namespace)


def argument_list(items: Sequence[ir.Argument | Token]) -> ArgumentList:
    """Groups parsed arguments, with any `*` and `...` tokens among them, into an ArgumentList."""
    positional: list[ir.Argument] = []
    keyword_only: list[ir.Argument] = []
    current, ellipsis = positional, None
    for item in items:
        if ellipsis is not None:
            raise ParseError("`...` must come last", ellipsis.start_pos)
        if isinstance(item, ir.Argument):
            current.append(item)
        elif item.type == "STAR":
            current = keyword_only
        else:
            ellipsis = item
    return ArgumentList(tuple(positional), tuple(keyword_only), ellipsis is not None)


def schema(name: str, parameters: ArgumentList, returns: ArgumentList) -> ir.Schema:
    """Builds a schema from the text of its name and its two parsed lists."""
    positional, keyword_only, is_vararg = parameters
    return ir.Schema(operator_name(name), positional, keyword_only, returns.positional, is_vararg, returns.is_open)


def _limited(type_: ir.Type) -> ir.Type:
    """Returns the type, or raises ParseError if it is nested too deeply for the code that recurses over types."""
    if type_.depth > MAX_TYPE_DEPTH:
        raise ParseError(f"a type is nested more than {MAX_TYPE_DEPTH} deep", code="limit")
    return type_


class Builder:
    """The Lark transformer for schemas. Each method is given the values built for the children of its rule."""

    parameters = returns = staticmethod(argument_list)

    def schema(self, children: Children) -> ir.Schema:
        return schema(*children)

    def argument(self, children: Children) -> ir.Argument:
        type_, name, *default = children
        return ir.Argument(str(name), type_, *default)

    def result(self, children: Children) -> ir.Argument:
        type_, *name = children
        return ir.Argument(str(*name), type_)

    def named(self, children: Children) -> ir.Type:
        """Builds a built-in type, a class, or a type variable, whose name starts with a lowercase letter."""
        (token,) = children
        if known := _BUILT_IN.get(str(token)):
            return known
        type_ = ir.NamedType("".join(token.split()))
        if type_.is_class or token[0].islower():
            return type_
        hint = _PYTHON_SPELLINGS.get(token) or did_you_mean(token, BUILT_IN_TYPES)
        raise ParseError(f"unknown type `{token}`", token.start_pos, hint, "unknown-type")

    def generic(self, children: Children) -> ir.Type:
        name, *parameters = children
        if len(parameters) != (arity := _GENERIC_ARITY.get(name, len(parameters))):
            noun = "types" if arity > 1 else "type"
            raise ParseError(f"`{name}` takes {arity} {noun}", name.start_pos)
        return _limited(ir.GenericType(str(name), tuple(parameters)))

    def tuple_of(self, children: Children) -> ir.Type:
        return _limited(ir.GenericType("Tuple", tuple(children)))

    def optional(self, children: Children) -> ir.Type:
        return _limited(ir.OptionalType(*children))

    def list_of(self, children: Children) -> ir.Type:
        element, size, *alias = children
        type_ = _limited(ir.ListType(element, size))
        return ir.AliasedType(type_, *alias) if alias else type_

    def aliased(self, children: Children) -> ir.Type:
        return ir.AliasedType(*children)

    def brackets(self, children: Children) -> int | None:
        return int(children[0]) if children else None

    def alias(self, children: Children) -> ir.Alias:
        sets, bang, sets_after = children
        return ir.Alias(sets, bang is not None, sets_after or ())

    def fresh_alias(self, _: Children) -> ir.Alias:
        """Builds the annotation of a bare `!`, which marks a write and names no alias set."""
        return ir.Alias((), is_write=True)

    def alias_sets(self, children: Children) -> tuple[str, ...]:
        return tuple(map(str, children))

    def literal(self, children: Children) -> ir.Default:
        return literal(*children)

    def list_literal(self, children: Children) -> ir.Default:
        # The commas keep their spacing, as ATen writes both `[0,0]` and `[0, 0]`, and each must print back the same.
        text = "".join(child if isinstance(child, Token) else child.text for child in children)
        return ir.Default(text, tuple(child.value for child in children if not isinstance(child, Token)))

    def loop(self, children: Children) -> tuple[str, tuple[str, ...]]:
        """Returns a function's name and the words in the parentheses after it."""
        name, *words = map(str, children)
        return name, tuple(words)

    call = loop

    def precomputed(self, children: Children) -> ir.Precomputed:
        replaced, *values = children
        return ir.Precomputed(replaced and replaced.removesuffix("->").strip(), tuple(values))
