"""Differentiates a formula in reverse mode, and makes operators of the gradients."""

from collections.abc import Iterator, Sequence
from functools import cache

from attrs import evolve

from schemac import ir
from schemac.grammar.formula import parse_formula
from schemac.lowering.formula_functions import FUNCTIONS
from schemac.lowering.names import free_name
from schemac.passes.formulas.graph import Graph
from schemac.passes.formulas.reading import Reader

_parsed_rule = cache(parse_formula)


def with_backwards(operator: ir.Operator, formula: ir.Formula) -> Iterator[ir.Operator]:
    """The operator with its formula, and then those that compute its gradients."""
    taken = [each.name for each in operator.schema.arguments]
    grads = [free_name(f"grad{index}", taken) for index in range(len(formula.results))]
    graph = Graph(formula.steps)
    found = _gradients(formula, graph, [graph.argument(name) for name in grads])
    names = [name for name in taken if name in found]
    jobs = [("", names)] if len(names) == 1 else [*[(f"_{name}", [name]) for name in names], ("", names)]
    operators, backwards = [], []
    for infix, targets in jobs if names else ():
        name = ir.OperatorName(f"_{operator.name.identifier}{infix}_backward")
        backward = _operator(name, graph.formula([found[each] for each in targets]), grads, operator)
        used = {each.name for each in backward.schema.arguments}
        operators.append(backward)
        backwards.append(
            ir.Backward(name, tuple([grads.index(each) for each in grads if each in used]), tuple(targets))
        )
    yield evolve(operator, formula=evolve(formula, backwards=tuple(backwards)))
    yield from operators


def _gradients(formula: ir.Formula, graph: Graph, grads: Sequence[int]) -> dict[str, int]:
    """By the name of each tensor that a gradient reaches."""
    sums: dict[int, int] = {}

    def add(index: int, term: int) -> None:
        sums[index] = graph.apply("add", sums[index], term) if index in sums else term

    for result, grad in zip(formula.results, grads, strict=True):
        add(result, grad)
    for index, step in reversed(list(enumerate(formula.steps))):
        if index in sums and step.operands:
            names = dict(zip("xyz", step.operands, strict=False)) | {"g": sums[index], "result": index}
            for operand, rule in zip(step.operands, FUNCTIONS[step.function].derivatives, strict=True):
                if rule and not formula.steps[operand].is_uniform:
                    add(operand, *Reader(graph, names, is_derivative=True).read(_parsed_rule(rule)))
    reached = [(formula.steps[index], total) for index, total in sums.items()]
    return {step.text: total for step, total in reached if step.function == "argument" and not step.is_uniform}


def _operator(name: ir.OperatorName, formula: ir.Formula, grads: Sequence[str], source: ir.Operator) -> ir.Operator:
    """It takes only what its formula reads, and has no function in C++ or Python."""
    used = {step.text for step in formula.steps if step.function == "argument"}
    offered = [*[ir.Argument(each, ir.TENSOR) for each in grads], *source.schema.arguments]
    arguments = tuple([evolve(each, default=None) for each in offered if each.name in used])
    return ir.Operator(
        schema=ir.Schema(name, arguments, returns=(ir.Argument("", ir.TENSOR),) * len(formula.results)),
        namespace=source.namespace,
        origin=source.origin,
        variants=frozenset(),
        kernels=ir.ufunc_kernels(name.name),
        tags=frozenset({"generated"}),
        structured=True,
        structured_inherits=source.structured_inherits,
        ufunc_loops=tuple([evolve(each, function=name.name) for each in source.ufunc_loops]),
        formula=formula,
        is_generated=True,
    )
