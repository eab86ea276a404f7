"""Elementwise formulas, as straight-line programs in which each distinct value is computed once."""

from attrs import frozen

from schemac.ir.schema import OperatorName


@frozen
class Step:
    """One value of a formula: an argument, a number, or a function applied to earlier steps."""

    function: str  # "argument", "number", or the name of a function in the table of functions
    operands: tuple[int, ...] = ()  # the indices of earlier steps
    text: str = ""  # the argument's name, or the number
    is_condition: bool = False  # whether its value is a truth value, and not a number
    is_uniform: bool = False  # it depends on no tensor, and so is computed once, in double


@frozen
class Backward:
    """A generated operator that computes gradients of a formula.

    Its arguments are the gradients of the formula's results, followed by some of the formula's own arguments.
    """

    operator: OperatorName
    grads: tuple[int, ...]  # the results whose gradients it takes
    targets: tuple[str, ...]  # the arguments whose gradients it returns


@frozen
class Formula:
    """The steps of an elementwise formula, and the operators that compute its gradients."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]  # the indices of the steps that are returned
    backwards: tuple[Backward, ...] = ()  # one for each tensor that has a gradient, and then one for all of them
