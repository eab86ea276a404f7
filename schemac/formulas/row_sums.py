"""Rewrites a gradient's sum over each row, so that kernels need fewer passes over the row."""

from schemac.formulas.graph import Graph

_DEEPEST = 8  # steps inside a sum that are looked at


def row_sums(graph: Graph, value: int, depth: int = _DEEPEST) -> list[int]:
    """Returns steps that add up to the sum of `value` over each row.

    Factors of whole rows move out of the sum, as in sum(r * a + s * b) = r * sum(a) + s * sum(b). The sums of `a` and
    `b` then need not wait for `r` and `s`, which come from other sums.
    """
    step = graph.steps[value := _with_row_factor(graph, value)]
    inner = _scaled_operand(graph, value) if depth else None
    if inner is not None:
        sums = row_sums(graph, step.operands[inner], depth - 1)
        return [
            graph.apply(step.function, *step.operands[:inner], total, *step.operands[inner + 1 :]) for total in sums
        ]
    if depth and step.function == "fit":  # each sum is fitted again where it is added to the others
        return row_sums(graph, step.operands[0], depth - 1)
    if depth and step.function == "add" and any(_has_row_factor(graph, operand) for operand in step.operands):
        return [total for operand in step.operands for total in row_sums(graph, operand, depth - 1)]
    return [graph.apply("sum", value)]


def _with_row_factor(graph: Graph, value: int) -> int:
    """Turns expand(r) * x into r * expand(x), as the gradient of a sum is the same in all columns."""
    step = graph.steps[value]
    for place, operand in enumerate(step.operands if step.function == "mul" else ()):
        factor, other = graph.steps[operand], step.operands[1 - place]
        if factor.function == "expand" and not graph.has_columns(factor.operands[0]) and graph.has_columns(other):
            return graph.apply("mul", factor.operands[0], graph.apply("expand", other, factor.operands[1]))
    return value


def _scaled_operand(graph: Graph, value: int) -> int | None:
    """Returns the place of the operand that a step only scales by a value of its whole row, if it is such a step."""
    step = graph.steps[value]
    places = [place for place, operand in enumerate(step.operands) if graph.has_columns(operand)]
    is_linear = step.function in ("neg", "mul") or (step.function, places) in [("div", [0]), ("mask", [1])]
    return places[0] if is_linear and len(places) == 1 else None


def _has_row_factor(graph: Graph, value: int) -> bool:
    while graph.steps[value].function == "fit":
        value = graph.steps[value].operands[0]
    return _scaled_operand(graph, _with_row_factor(graph, value)) is not None
