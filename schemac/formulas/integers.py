"""Finds the steps of a formula that may be integers, which must stay exact as they do in eager PyTorch.

Whether a step is an integer is known only when the formula is called, since that depends on the dtypes of its tensors.
"""

from schemac import ir
from schemac.formulas.functions import FUNCTIONS

_INTEGER_TYPES = ("Tensor", "Scalar", "int", "bool")


def integer_steps(operator: ir.Operator, formula: ir.Formula) -> dict[int, frozenset[str]]:
    """Returns the steps that may be an integer or may compare two integers.

    The index of each maps to the names of the tensors that must have an integer dtype for that to happen.
    """
    types = {argument.name: argument.leaf for argument in operator.schema.inputs}
    sources: dict[int, frozenset[str]] = {}
    for index, step in enumerate(formula.steps):
        if step.function == "argument":
            if types.get(step.text) in _INTEGER_TYPES:
                sources[index] = frozenset([] if step.is_uniform else [step.text])
        elif step.function == "number":
            if is_integer(float(step.text)):
                sources[index] = frozenset()
        elif step.function in FUNCTIONS and FUNCTIONS[step.function].integer_size:
            numbers = step.operands[FUNCTIONS[step.function].conditions :]
            if all(operand in sources for operand in numbers):
                sources[index] = frozenset().union(*[sources[operand] for operand in numbers])
    return sources


def has_integers_of_its_own(operator: ir.Operator, formula: ir.Formula) -> bool:
    """Whether a formula may compute an integer per element even from floating-point tensors, as `(x > 0) * n` does."""
    steps = integer_steps(operator, formula)
    return any(not tensors and not formula.steps[index].is_uniform for index, tensors in steps.items())


def is_integer(value: float) -> bool:
    """Whether a number is whole, and in the range of int64."""
    return abs(value) <= 2**63 and value == int(value)
