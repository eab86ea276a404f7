"""Makes the internal operators that serve a formula."""

from attrs import evolve

from schemac import ir


def internal_operator(schema: ir.Schema, formula: ir.Formula, source: ir.Operator) -> ir.Operator:
    """Returns an operator that computes `formula` for the operator `source`. It has no function in C++ or Python."""
    return ir.Operator(
        schema=schema,
        namespace=source.namespace,
        origin=source.origin,
        variants=frozenset(),
        kernels=ir.ufunc_kernels(schema.name.name),
        tags=frozenset({"generated"}),
        dtypes=source.dtypes,
        formula=formula,
        is_generated=True,
    )


def functional_form(operator: ir.Operator, formula: ir.Formula) -> ir.Operator:
    """Returns the operator that computes one item of a formula over lists, and returns what the formula updates.

    Autograd and vmap call it, so that they need to know only formulas that take single tensors and write to none.
    """
    arguments = [
        ir.Argument(argument.name, ir.TENSOR if argument.type.text == "Tensor[]" else argument.type)
        for argument in operator.schema.inputs
    ]
    name = ir.OperatorName(f"_{operator.name.identifier}_functional")
    schema = ir.Schema(name, tuple(arguments), returns=(ir.Argument("", ir.TENSOR),) * len(formula.results))
    return internal_operator(schema, evolve(formula, functional=None), operator)
