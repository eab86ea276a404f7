"""Makes the operators that compute a formula's gradients: one for each tensor, and one for all of them."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from schemac import ir
from schemac.formulas.derivatives import gradients
from schemac.formulas.graph import Graph
from schemac.lowering.names import free_name


def with_backwards(operator: ir.Operator, formula: ir.Formula) -> Iterator[ir.Operator]:
    """The operator with its formula, and then those that compute its gradients."""
    taken = [each.name for each in operator.schema.arguments]
    grads = [free_name(f"grad{index}", taken) for index in range(len(formula.results))]
    graph = Graph(formula.steps)
    found = gradients(formula, graph, [graph.argument(name) for name in grads])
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
