"""Makes the operators that compute a formula's gradients: one for each tensor, and one for all of them."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from schemac import ir
from schemac.formulas.derivatives import gradients
from schemac.formulas.graph import Graph
from schemac.lowering.names import free_name


def with_backwards(operator: ir.Operator, formula: ir.Formula) -> Iterator[ir.Operator]:
    """Yields the operator with its formula attached, and then the backward operators that compute its gradients."""
    argument_names = [argument.name for argument in operator.schema.arguments]
    grads = [free_name(f"grad{index}", argument_names) for index in range(len(formula.results))]
    graph = Graph(formula.steps)
    gradient_steps = gradients(formula, graph, [graph.argument(name) for name in grads])
    operators, backwards = [], []
    for infix, targets in _target_sets([name for name in argument_names if name in gradient_steps]):
        name = ir.OperatorName(f"_{operator.name.identifier}{infix}_backward")
        backward_formula = graph.formula([gradient_steps[target] for target in targets])
        backward = _backward_operator(name, backward_formula, grads, operator)
        used = {argument.name for argument in backward.schema.arguments}
        used_grads = tuple([grads.index(grad) for grad in grads if grad in used])
        operators.append(backward)
        backwards.append(ir.Backward(name, used_grads, tuple(targets)))
    yield evolve(operator, formula=evolve(formula, backwards=tuple(backwards)))
    yield from operators


def _target_sets(tensors: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields, for each backward operator, the infix of its name and the tensors whose gradients it computes."""
    if len(tensors) > 1:
        yield from ((f"_{tensor}", [tensor]) for tensor in tensors)
    if tensors:
        yield "", tensors


def _backward_operator(
    name: ir.OperatorName, formula: ir.Formula, grads: Sequence[str], source: ir.Operator
) -> ir.Operator:
    """Returns a ufunc that computes `formula`, a gradient of the operator `source`.

    It takes only those incoming gradients and arguments of `source` that the formula reads. It has no public function
    in C++ or Python.
    """
    used = {step.text for step in formula.steps if step.function == "argument"}
    offered = [*[ir.Argument(grad, ir.TENSOR) for grad in grads], *source.schema.arguments]
    arguments = tuple([evolve(argument, default=None) for argument in offered if argument.name in used])
    return ir.Operator(
        schema=ir.Schema(name, arguments, returns=(ir.Argument("", ir.TENSOR),) * len(formula.results)),
        namespace=source.namespace,
        origin=source.origin,
        variants=frozenset(),
        kernels=ir.ufunc_kernels(name.name),
        tags=frozenset({"generated"}),
        structured=True,
        structured_inherits=source.structured_inherits,
        ufunc_loops=tuple([evolve(loop, function=name.name) for loop in source.ufunc_loops]),
        formula=formula,
        is_generated=True,
    )
