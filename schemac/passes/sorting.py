"""Puts each function's overloads in the order in which Python's argument parser must try them."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import permutations

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.lowering.python_parser import ParserSignatures

Precedes = Callable[[str, str], bool]  # whether the first type equals the second, or must be tried before it


class SortOverloads:
    """Sorts the overloads of each Python function, so that none takes the calls that are meant for a later one.

    For example, a 0-d tensor also passes for a Scalar, so `add(Tensor, Tensor)` must come before `add(Tensor, Scalar)`.
    """

    name = "sorting"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        precedes = _type_order(context.profile.python_precedence)
        signatures = context.parser_signatures
        functions = [
            _sorted(function, precedes, signatures, context) if len(function.overloads) > 1 else function
            for function in library.python_functions
        ]
        return evolve(library, python_functions=tuple(functions))


def reasons_for_order(function: ir.PythonFunction, context: Context) -> list[str]:
    """Returns, for each overload of a sorted function, a phrase that explains its place in the order."""
    precedes, overloads = _type_order(context.profile.python_precedence), function.overloads
    types = [[argument.type.text for argument in overload.inputs] for overload in overloads]
    reasons = []
    for own_types in types:
        earlier = [(number, other) for number, other in enumerate(types, 1) if _goes_first(other, own_types, precedes)]
        texts = [f"after {number}, as {_differences(other, own_types)}" for number, other in earlier]
        if not texts and len(types) > 1:
            texts = ["no other must go before it, so its place is by its text"]
        reasons.append("; ".join(texts))
    return reasons


def _differences(first: list[str], second: list[str]) -> str:
    """Describes the argument types that put the overload with the `first` types before the one with the `second`."""
    pairs = dict.fromkeys([pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]])
    return " and ".join([f"`{later}` could take what is meant for `{earlier}`" for earlier, later in pairs])


def _type_order(rules: Sequence[tuple[str, str]]) -> Precedes:
    """Compiles the profile's `python_precedence`, whose rules are pairs of types in which `*` matches any text."""
    patterns = ("~".join(re.escape(side).replace(r"\*", ".*") for side in rule) for rule in rules)
    pattern = re.compile("|".join(patterns))
    return cache(lambda first, second: first == second or bool(pattern.fullmatch(f"{first}~{second}")))


def _sorted(
    function: ir.PythonFunction, precedes: Precedes, signatures: ParserSignatures, context: Context
) -> ir.PythonFunction:
    """Returns the function with its overloads in topological order, or unchanged after reporting a cycle.

    Ties are broken by the text of the signatures, so the order of the file does not matter.
    """
    overloads = sorted(function.overloads, key=signatures.spell)
    types = [[argument.type.text for argument in overload.inputs] for overload in overloads]
    graph = TopologicalSorter[int](dict.fromkeys(range(len(overloads)), ()))
    for earlier, later in permutations(range(len(overloads)), 2):
        if _goes_first(types[earlier], types[later], precedes):
            graph.add(later, earlier)
    try:
        return evolve(function, overloads=tuple([overloads[index] for index in graph.static_order()]))
    except CycleError as error:
        _report_cycle([overloads[index].operator for index in sorted(set(error.args[1]))], context)
        return function


def _goes_first(first: list[str], second: list[str], precedes: Precedes) -> bool:
    """Whether an overload with the `first` argument types must be tried before one with the `second`."""
    return len(first) == len(second) and first != second and all(map(precedes, first, second))


def _report_cycle(operators: list[ir.Operator], context: Context) -> None:
    names = ", ".join(f"`{operator.name}`" for operator in operators)
    message = f"no order suits {names}: each must be tried after another"
    hint = "`python_precedence` in the profile has a cycle"
    context.report(operators[0], "overload-cycle", message, hint=hint, related=operators[1])
