"""Finds the operators that each deprecated signature calls."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.base.diagnostics import Diagnostic
from schemac.context import Context


def resolve_deprecations(
    deprecations: Sequence[ir.Deprecation], operators: Sequence[ir.Operator], context: Context
) -> Iterator[tuple[ir.Operator, ir.Deprecation]]:
    """Yields each deprecated signature with each operator that it calls, and reports one that calls none."""
    callees: dict[str, list[ir.Operator]] = {deprecation.callee: [] for deprecation in deprecations}
    for operator in operators:
        if operator.schema.cpp_name in callees:
            callees[operator.schema.cpp_name].append(operator)
    for deprecation in deprecations:
        passed = _passed_types(deprecation, context)
        if passed is None:
            continue
        matches = [
            operator for operator in callees[deprecation.callee] if _accepts(operator.schema, passed, deprecation)
        ]
        if not matches and not context.has_lost_entries:
            _report(deprecation, f"no overload of `{deprecation.callee}` takes these arguments", "", context)
        yield from ((operator, deprecation) for operator in matches)


def _passed_types(deprecation: ir.Deprecation, context: Context) -> list[str] | None:
    """Returns the types that a deprecated signature passes on, or None after reporting an unknown argument.

    A literal counts as a Scalar.
    """
    types = {argument.name: argument.annotated_type.text for argument in deprecation.schema.arguments}
    for word in deprecation.arguments:
        if word.isidentifier() and word not in types:
            _report(deprecation, f"`{word}` is not an argument of this signature", word, context)
            return None
    return [types.get(word, "Scalar") for word in deprecation.arguments]


def _accepts(schema: ir.Schema, passed: list[str], deprecation: ir.Deprecation) -> bool:
    """Whether an operator takes the `passed` types and returns what the deprecated signature does.

    The call is written in C++, so out arguments come first.
    """
    parameters = schema.outs + schema.inputs
    given, left = parameters[: len(passed)], parameters[len(passed) :]
    fits = [argument.annotated_type.text for argument in given] == passed and all(argument.default for argument in left)
    return fits and schema.returns == deprecation.schema.returns


def _report(deprecation: ir.Deprecation, message: str, word: str, context: Context) -> None:
    context.diagnostics.append(Diagnostic("deprecated-call", message, deprecation.origin.locate("aten", word=word)))
