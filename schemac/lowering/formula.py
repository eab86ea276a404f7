"""A formula as a C++ class, which the CPU loops, the CUDA functors and autograd all call."""

import math
from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.context import Context
from schemac.lowering.cpp_code import function
from schemac.lowering.formula_functions import BY_NUMBERS, FUNCTIONS
from schemac.lowering.names import cpp_parameter
from schemac.output import File

_NOT_FINITE = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
_METHOD = "template <typename T>\nC10_HOST_DEVICE C10_ALWAYS_INLINE"
_MOST_STAGES = 8  # each nests a lambda


def formula_files(operator: ir.Operator, context: Context) -> Iterator[File]:
    if operator.formula:
        name = operator.name.identifier
        file = context.render("formula", name=name, body=_Class(operator, operator.formula).spell())
        yield File(file.path, file.text, is_shared=True)
        yield from context.support_files("formula")


def formula_object(operator: ir.Operator, number_type: str, names: dict[str, str] | None = None) -> str:
    """It is made from the arguments that are not tensors. `names` has the variables that are not named after theirs."""
    numbers = [
        (names or {}).get(each.name, cpp_parameter(each.name)) + ".toDouble()" * (each.leaf == "Scalar")
        for each in operator.schema.inputs
        if each.leaf != "Tensor"
    ]
    name = f"::{operator.namespace}::schemac_formulas::{operator.name.identifier}_formula"
    return f"{name}<{number_type}>({', '.join(numbers)})"


def is_costly(formula: ir.Formula) -> bool:
    return any(step.operands and not step.is_uniform and FUNCTIONS[step.function].is_costly for step in formula.steps)


def _stages(steps: Sequence[ir.Step], indexes: Sequence[int]) -> list[list[int]]:
    """In a stage, no costly step waits for another. schemac/loop.h says what that gains."""
    stages: list[list[int]] = [[]]
    slow: set[int] = set()  # the values of this stage that wait for a costly step
    for index in indexes:
        costs, waits = FUNCTIONS[steps[index].function].is_costly, not slow.isdisjoint(steps[index].operands)
        if costs and waits and len(stages) < _MOST_STAGES:
            stages.append([])
            slow.clear()
        if costs or waits:
            slow.add(index)
        stages[-1].append(index)
    return stages


class _Class:
    """Its constructor computes the uniform steps in double, as Python would, and keeps those that the others read."""

    def __init__(self, operator: ir.Operator, formula: ir.Formula) -> None:
        self._name, self._steps, self._results = f"{operator.name.identifier}_formula", formula.steps, formula.results
        self._tensors = [f"{each.name}_" for each in operator.schema.inputs if each.leaf == "Tensor"]
        self._numbers = [f"{each.name}_" for each in operator.schema.inputs if each.leaf != "Tensor"]
        self._computed = [
            index for index, step in enumerate(self._steps) if step.function not in ("argument", "number")
        ]

    def spell(self) -> str:
        read = {*self._results, *[each for step in self._steps if not step.is_uniform for each in step.operands]}
        kept = [
            each for each in sorted(read) if self._steps[each].is_uniform and self._steps[each].function != "number"
        ]
        members = [f"S k{index};" for index in kept]
        return (
            function(
                f"template <typename S>\nstruct {self._name}", [*members, self._constructor(kept), "", self._call()]
            )
            + ";"
        )

    def _constructor(self, kept: list[int]) -> str:
        lines = [self._definition(index) for index in self._computed if self._steps[index].is_uniform]
        lines += [f"k{index} = {self._plain(index)};" for index in kept]
        head = f"explicit {self._name}({self._parameters('double', self._numbers)})"
        return function(head, lines) if lines else f"{head} {{}}"

    def _call(self) -> str:
        """With several stages, `first_stage` returns a function for the second, and so on to the results."""
        *earlier, last = _stages(self._steps, [each for each in self._computed if not self._steps[each].is_uniform])
        results, parameters = f"std::array<T, {len(self._results)}>", self._parameters("T", self._tensors)
        lines = [*map(self._definition, last), f"return {results}{{{', '.join(map(self._varying, self._results))}}};"]
        head = f"{_METHOD} {results} operator()({parameters}) const"
        if not earlier:
            return function(head, lines)
        for stage in reversed(earlier):
            lines = [*map(self._definition, stage), function("return [=, this]", lines) + ";"]
        whole = f"return first_stage({', '.join(self._tensors)}){'()' * len(earlier)};"
        return f"{function(f'{_METHOD} auto first_stage({parameters}) const', lines)}\n\n{function(head, [whole])}"

    def _parameters(self, type_: str, names: list[str]) -> str:
        used = {f"{step.text}_" for step in self._steps if step.function == "argument"}
        return ", ".join([f"{'[[maybe_unused]] ' * (name not in used)}{type_} {name}" for name in names])

    def _definition(self, index: int) -> str:
        step = self._steps[index]
        operands = list(map(self._plain if step.is_uniform else self._varying, step.operands))
        if step.function in BY_NUMBERS.values():
            operands[1:] = map(self._kept, step.operands[1:])
        value = FUNCTIONS[step.function].cpp.format_map(dict(zip("xyz", operands, strict=False)))
        return f"const auto v{index} = {value};"

    def _plain(self, index: int) -> str:
        step = self._steps[index]
        if step.function == "number":
            return step.text if math.isfinite(float(step.text)) else f"double({_NOT_FINITE[step.text]})"
        return f"{step.text}_" if step.function == "argument" else f"v{index}"

    def _kept(self, index: int) -> str:
        return f"S({self._plain(index)})" if self._steps[index].function == "number" else f"k{index}"

    def _varying(self, index: int) -> str:
        step = self._steps[index]
        if not step.is_uniform:
            return self._plain(index)
        return f"math::{'truth' if step.is_condition else 'number'}({self._tensors[0]}, {self._kept(index)})"
