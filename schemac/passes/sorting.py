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

Precedes = Callable[[str, str], bool]


class SortOverloads:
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
    """For each overload, why it stands where it does."""
    precedes, overloads = _type_order(context.profile.python_precedence), function.overloads
    types = [[each.type.text for each in overload.inputs] for overload in overloads]
    reasons = []
    for mine in types:
        earlier = [(number, other) for number, other in enumerate(types, 1) if _goes_first(other, mine, precedes)]
        texts = [f"after {number}, as {_differences(other, mine)}" for number, other in earlier]
        reasons.append("; ".join(texts) or "no other must go before it, so its place is by its text" * (len(types) > 1))
    return reasons


def _differences(first: list[str], second: list[str]) -> str:
    pairs = dict.fromkeys([pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]])
    return " and ".join([f"`{later}` could take what is meant for `{earlier}`" for earlier, later in pairs])


def _type_order(rules: Sequence[tuple[str, str]]) -> Precedes:
    patterns = ("~".join(re.escape(side).replace(r"\*", ".*") for side in rule) for rule in rules)
    pattern = re.compile("|".join(patterns))
    return cache(lambda first, second: first == second or bool(pattern.fullmatch(f"{first}~{second}")))


def _sorted(
    function: ir.PythonFunction, precedes: Precedes, signatures: ParserSignatures, context: Context
) -> ir.PythonFunction:
    """A topological sort. Ties go by signature, so the order of the file does not matter."""
    overloads = sorted(function.overloads, key=signatures.spell)
    types = [[each.type.text for each in overload.inputs] for overload in overloads]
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
    return len(first) == len(second) and first != second and all(map(precedes, first, second))


def _report_cycle(operators: list[ir.Operator], context: Context) -> None:
    names = ", ".join(f"`{operator.name}`" for operator in operators)
    message = f"no order suits {names}: each must be tried after another"
    hint = "`python_precedence` in the profile has a cycle"
    context.report(operators[0], "overload-cycle", message, hint=hint, related=operators[1])
