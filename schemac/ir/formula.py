"""Formulas, as straight-line programs in which each distinct value is computed once."""

from attrs import frozen

from schemac.ir.schema import OperatorName


@frozen
class Step:
    """One value of a formula: an argument, a number, or a function applied to earlier steps.

    A tensor is seen as rows, whose columns are its last dimension. A step has one value for the whole call
    (`is_uniform`), one for each row (`is_per_row`), or else one for each element.
    """

    function: str  # "argument", "number", or a name in `formulas/functions.py` or `formulas/structure.py`
    operands: tuple[int, ...] = ()  # the indices of earlier steps
    text: str = ""  # the argument's name, the number, or a setting of the function, such as the dtype of a cast
    is_condition: bool = False  # whether its value is a truth value, and not a number
    is_uniform: bool = False  # it depends on no element of a tensor, and so is computed once, in double
    is_per_row: bool = False  # for an argument, this means that it has no dimension for the columns


@frozen
class Backward:
    """A generated operator that computes gradients of a formula.

    Its arguments are the gradients of the formula's results, followed by the formula's own arguments.
    """

    operator: OperatorName
    grads: tuple[int, ...]  # the results whose gradients it takes
    targets: tuple[str, ...]  # the arguments whose gradients it can return


@frozen
class Formula:
    """The steps of a formula, and the operator that computes its gradients."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]  # the steps that are returned, and then the new values of the arguments that it updates
    backwards: tuple[Backward, ...] = ()  # the operator of its gradients, if a tensor has one
    is_elementwise: bool = True  # all steps have one shape and one dtype; otherwise each has those of eager PyTorch
    # If the operator updates arguments or takes lists, the generated one that takes single tensors and returns all
    # results. That one has the gradients.
    functional: OperatorName | None = None
