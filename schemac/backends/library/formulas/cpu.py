"""The CPU kernel of a formula: one loop over vectors, as a template over float and double."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.backends.library.formulas.functions import formula_support
from schemac.backends.library.formulas.steps import ElementSteps
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import function
from schemac.formulas.schedule import guards, stages

_PARAMETERS = "const Operand* operands, [[maybe_unused]] const double* constants, Count count"
_VECTORS_AT_ONCE = 8  # that one stage computes before the next stage starts


def cpu_kernel_files(ufunc: ir.Ufunc, context: Context) -> Iterator[File]:
    operator, dtypes = ufunc.group.functional, {loops.dtype for loops in ufunc.loops}
    name = operator.name.identifier
    body = function(f"template <typename S, typename Kind>\nvoid {name}_loop({_PARAMETERS})", _Loop(operator).lines())
    floats = f"{name}_loop<float, math::Any>" if dtypes - {"Double"} else "nullptr"
    if "BFloat16" in dtypes:
        body, floats = f"{body}\n\n{_choice_of_loop(ufunc)}", f"{name}_floats"
    doubles = f"{name}_loop<double, math::Any>" if "Double" in dtypes else "nullptr"
    yield context.render("formula_cpu", name=name, body=body, kernels=f"{floats}, {doubles}")
    yield from formula_support("formula_cpu", context)


def _choice_of_loop(ufunc: ir.Ufunc) -> str:
    """Returns a kernel for floats that has a second loop, for calls in which all operands are BFloat16."""
    operator = ufunc.group.functional
    name, count = operator.name.identifier, len(ufunc.tensors) + len(operator.schema.returns)
    lines = [
        f"const bool are_narrow = math::AllBFloat16::fits(operands, {count});",
        f"const auto loop = are_narrow ? {name}_loop<float, math::AllBFloat16> : {name}_loop<float, math::Any>;",
        "loop(operands, constants, count);",
    ]
    return function(f"void {name}_floats({_PARAMETERS})", lines)


class _Loop:
    """Spells a kernel's body. `in0` and `out0` are operands, and `kept3` holds step 3 from one stage to another.

    No operand or vector is `const`, since GCC then keeps it in memory, and the loop is a tenth slower.
    """

    def __init__(self, operator: ir.Operator) -> None:
        self._steps = steps = ElementSteps(operator)
        self._formula = formula = steps.formula
        self._may_skip_results = operator.is_backward and len(formula.results) > 1
        self._guards = guards(formula, steps.tensors, self._may_skip_results)
        self._stages = stages(formula.steps, steps.computed)
        self._stage_of = {index: number for number, stage in enumerate(self._stages) for index in stage}
        self._kept = sorted(
            {index for number in range(len(self._stages)) for index in self._reads(number)} - {*steps.loads}
        )

    def lines(self) -> list[str]:
        if len(self._stages) == 1:
            loop = function("for (Count index = 0; index < count; index += T::kSize)", self._stage(0))
            return [*self._preamble(), loop]
        batch = ["const Count end = count - start < kBatch ? count : start + kBatch;"]
        batch += [f"{self._type(index)} kept{index}[{_VECTORS_AT_ONCE}];" for index in self._kept]
        head = "for (Count index = start, slot = 0; index < end; index += T::kSize, ++slot)"
        batch += [function(head, self._stage(number)) for number in range(len(self._stages))]
        loop = function("for (Count start = 0; start < count; start += kBatch)", batch)
        return [*self._preamble(), f"constexpr Count kBatch = {_VECTORS_AT_ONCE} * T::kSize;", loop]

    def _preamble(self) -> list[str]:
        results = len(self._formula.results)
        lines = ["using T = math::Vector<S>;", *self._steps.constant_definitions()]
        lines += [f"Operand out{place} = Kind::of(operands[{place}]);" for place in range(results)]
        lines += [f"Operand in{place} = Kind::of(operands[{results + place}]);" for place in self._steps.loads.values()]
        if any(guard.results for guard in self._guards.values()):
            lines.append(f"const auto wanted = math::wanted(operands, {results});")
        if any(guard.inputs for guard in self._guards.values()):
            lines.append(f"auto varying = math::varying(operands + {results}, {len(self._steps.tensors)});")
        return lines + [f"T last{index}(0);" for index in self._guards]

    def _reads(self, number: int) -> list[int]:
        """Returns the steps that a stage takes from elsewhere: inputs, and the steps of earlier stages."""
        read = {operand for index in self._stages[number] for operand in self._formula.steps[index].operands}
        if number == len(self._stages) - 1:
            read.update(self._formula.results)
        return sorted(
            index for index in read if index in self._steps.loads or self._stage_of.get(index, number) != number
        )

    def _stage(self, number: int) -> list[str]:
        """Only the last stage stores, after it has loaded, so that a result may take the place of an input."""
        lines = [f"{self._type(index)} v{index} = {self._fetched(index)};" for index in self._reads(number)]
        for index in self._stages[number]:
            lines += self._definition(index)
            if index in self._kept:
                lines.append(f"kept{index}[slot] = v{index};")
        return lines + (self._stores() if number == len(self._stages) - 1 else [])

    def _type(self, index: int) -> str:
        return "typename T::Condition" if self._formula.steps[index].is_condition else "T"

    def _fetched(self, index: int) -> str:
        loads = self._steps.loads
        return f"math::load<T>(in{loads[index]}, index)" if index in loads else f"kept{index}[slot]"

    def _definition(self, index: int) -> Sequence[str]:
        expression = self._steps.expression(index)
        if index not in self._guards:
            return [f"auto v{index} = {expression};"]
        results, inputs = self._guards[index]
        tests = [f"(wanted & {results:#b})"] if results else []
        tests += [f"(varying & {inputs:#b} || index == 0)"] if inputs else []
        return [
            f"if (Kind::kIsAlike || ({' && '.join(tests)})) last{index} = {expression};",
            f"T v{index} = last{index};",
        ]

    def _stores(self) -> list[str]:
        stores = []
        for place, result in enumerate(self._formula.results):
            store = f"math::store(out{place}, index, {self._steps.value(result)});"
            stores.append(f"if (Kind::kIsAlike || out{place}.data) {store}" if self._may_skip_results else store)
        return stores
