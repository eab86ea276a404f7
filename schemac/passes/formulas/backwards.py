"""Makes the operator that computes a formula's gradients."""

from collections.abc import Iterator

from attrs import evolve

from schemac import ir
from schemac.formulas.derivatives import differentiate
from schemac.lowering.names import free_name
from schemac.passes.formulas.internal import internal_operator

_TENSORS, _OPTIONAL_TENSOR = ir.ListType(ir.TENSOR), ir.OptionalType(ir.TENSOR)


def with_backward(operator: ir.Operator, formula: ir.Formula) -> Iterator[ir.Operator]:
    """Yields the operator with its formula attached, and then the operator of its gradients, if it has any.

    That takes the gradients of the results, the formula's own arguments, and a bit for each gradient that is wanted. It
    returns the wanted ones. A tensor may be None: a gradient if it is zero, and an argument if none of them reads it.
    """
    inputs = operator.schema.inputs
    names = [argument.name for argument in inputs]
    grads = [free_name(f"grad{index}", names) for index in range(len(formula.results))]
    targets, gradients = differentiate(formula, grads, names)
    if not targets:
        yield evolve(operator, formula=formula)
        return
    arguments = [ir.Argument(grad, _OPTIONAL_TENSOR) for grad in grads]
    arguments += [ir.Argument(own.name, _OPTIONAL_TENSOR if own.type == ir.TENSOR else own.type) for own in inputs]
    arguments.append(ir.Argument(free_name("wanted", names), ir.NamedType("int")))
    stem = operator.name.identifier.removeprefix("_") if operator.is_generated else operator.name.identifier
    name = ir.OperatorName(f"_{stem}_backward")
    backward = ir.Backward(name, tuple(range(len(grads))), targets)
    yield evolve(operator, formula=evolve(formula, backwards=(backward,)))
    yield internal_operator(
        ir.Schema(name, tuple(arguments), returns=(ir.Argument("", _TENSORS),)), gradients, operator
    )
