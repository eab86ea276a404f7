"""Elementwise formulas, as straight-line programs in which each distinct value is computed once."""

from attrs import frozen

from schemac.ir.schema import OperatorName


@frozen
class Step:
    function: str  # "argument", "number", or a row of the table of functions
    operands: tuple[int, ...] = ()  # earlier steps
    text: str = ""  # the argument's name, or the number
    is_condition: bool = False  # its type; any other step is a number
    is_uniform: bool = False  # it depends on no tensor, and so is computed once, in double


@frozen
class Backward:
    """An operator that computes gradients. It takes incoming gradients, and then some of the formula's arguments."""

    operator: OperatorName
    grads: tuple[int, ...]  # the results whose gradients it takes
    targets: tuple[str, ...]  # the arguments whose gradients it returns


@frozen
class Formula:
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    backwards: tuple[Backward, ...] = ()  # one for each tensor that has a gradient, and then one for all of them
