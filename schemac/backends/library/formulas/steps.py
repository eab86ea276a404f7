"""Spells the steps that a formula computes for each element. The CPU and CUDA kernels share this text."""

from collections.abc import Iterable
from typing import NamedTuple

from schemac import ir
from schemac.formulas.functions import BY_NUMBERS, COMPARISONS, FUNCTIONS

_NOT_FINITE = {"inf": "__builtin_inf()", "-inf": "-__builtin_inf()", "nan": '__builtin_nan("")'}
# Common numbers that every floating dtype holds exactly, so a comparison with one does not depend on the dtype.
_IN_EVERY_DTYPE = frozenset(quarters / 4 for quarters in range(-256, 257))


class Constant(NamedTuple):
    """A uniform step that a kernel reads. With `is_stored`, it is first rounded to the dtype of the results."""

    step: int
    is_stored: bool

    @property
    def variable(self) -> str:
        return f"stored{self.step}" if self.is_stored else f"k{self.step}"


class ElementSteps:
    """The steps of one operator's formula that depend on a tensor.

    In the C++, `T` is the type of a value, which is a number or a vector, and `S` is that of a number. `v3` is the
    value of step 3. The runtime computes the other steps, which are uniform, and passes them as `constants`.
    """

    def __init__(self, operator: ir.Operator) -> None:
        assert operator.formula is not None
        self.formula, self._steps = operator.formula, operator.formula.steps
        self.tensors = [argument.name for argument in operator.schema.inputs if argument.leaf == "Tensor"]
        varying = [index for index, step in enumerate(self._steps) if not step.is_uniform]
        # The step that reads each tensor, with the tensor's place among the inputs.
        self.loads = {
            index: self.tensors.index(self._steps[index].text) for index in varying if not self._steps[index].operands
        }
        self.computed = [index for index in varying if index not in self.loads]
        self.ties = {index for index in self.computed if self._may_tie(self._steps[index])}
        read = self._uniform_operands(self.computed) | {index for index in self.formula.results if index not in varying}
        self.constants = [Constant(index, False) for index in sorted(read) if not self._is_literal(index)]
        self.constants += [Constant(index, True) for index in sorted(self._uniform_operands(self.ties))]

    def constant_definitions(self) -> list[str]:
        return [
            f"const S {constant.variable} = S(constants[{place}]);" for place, constant in enumerate(self.constants)
        ]

    def expression(self, index: int) -> str:
        """Returns the C++ that computes one step from the variables of its operands."""
        step = self._steps[index]
        operands = list(map(self.value, step.operands))
        if step.function in BY_NUMBERS.values():
            operands[1:] = map(self._number, step.operands[1:])
        for place, operand in enumerate(step.operands if index in self.ties else ()):
            if self._steps[operand].is_uniform:
                operands[place] = f"math::comparand({operands[1 - place]}, {self._number(operand)}, stored{operand})"
        return applied(FUNCTIONS[step.function].cpp, operands)

    def value(self, index: int) -> str:
        """Returns a step as a `T`, or as a condition on `T`."""
        step = self._steps[index]
        if not step.is_uniform:
            return f"v{index}"
        return f"(T({self._number(index)}) != T(0))" if step.is_condition else f"T({self._number(index)})"

    def _number(self, index: int) -> str:
        return f"S({literal(self._steps[index].text)})" if self._is_literal(index) else f"k{index}"

    def _is_literal(self, index: int) -> bool:
        return self._steps[index].function == "number"

    def _uniform_operands(self, indexes: Iterable[int]) -> set[int]:
        return {
            operand for index in indexes for operand in self._steps[index].operands if self._steps[operand].is_uniform
        }

    def _may_tie(self, step: ir.Step) -> bool:
        """Whether a step is a comparison in which eager PyTorch may round an operand."""
        literals = [float(self._steps[index].text) for index in step.operands if self._is_literal(index)]
        return step.function in COMPARISONS and _IN_EVERY_DTYPE.isdisjoint(literals)


def applied(cpp: str, operands: Iterable[str]) -> str:
    """Fills the placeholders `x`, `y` and `z` of a function's C++."""
    return cpp.format_map(dict(zip("xyz", operands, strict=False)))


def literal(text: str) -> str:
    """Returns a number as C++. One that is written without a point is an integer that double cannot hold."""
    if text.lstrip("-").isdigit():
        return f"{text}.0L"
    return _NOT_FINITE.get(text, text)
