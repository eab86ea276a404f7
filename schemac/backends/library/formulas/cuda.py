"""The CUDA kernels of a library's formulas, as text that the runtime compiles with NVRTC when it first needs one."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.library.formulas import computing_operators
from schemac.backends.library.formulas.functions import formula_support
from schemac.backends.library.formulas.steps import ACCUMULATORS, StepText
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import function
from schemac.formulas.programs import Program, programs_of
from schemac.formulas.schedule import Access, Schedule
from schemac.formulas.schedule.recomputing import without_kept


def cuda_kernel_files(library: ir.Library, context: Context) -> Iterator[File]:
    """Yields the C++ source that holds the text of all kernels, and the one that compiles the runtime's CUDA part."""
    programs = [program for operator in computing_operators(library) for program in programs_of(operator, library)]
    headers = [f'{{"{header.path}", {_raw(header.text)}}},' for header in context.support_files("formula_cuda")]
    yield context.render("formula_cuda", kernels="\n\n".join(map(_definition, programs)), headers="\n".join(headers))
    yield context.render("formula_cuda_runtime", part="cuda_runner")
    yield from formula_support("formula_cuda_runtime", context)


def _definition(program: Program) -> str:
    """Returns the `CudaKernel` of a program, which schemac/formula_table.h defines."""
    identifier, recomputing = program.operator.name.identifier, without_kept(program.schedule)
    name = f"schemac_{identifier}"
    text = _raw(f"\n{_kernel(name, program, recomputing or program.schedule)}\n")
    fields = f'"{name}", kHeaders, /*recomputes=*/{"true" if recomputing else "false"}, {text}'
    return f"SCHEMAC_HIDDEN extern const ::schemac::formulas::CudaKernel {identifier}_cuda = {{{fields}}};"


def _raw(text: str) -> str:
    return f'R"cuda({text})cuda"'


def _kernel(name: str, program: Program, schedule: Schedule) -> str:
    text, numbers = StepText(program), range(len(schedule.buffers))
    buffers = ", ".join([f"buffer{number}" for number in numbers])
    loops = [
        function(f"if constexpr (kRuns[{number}])", _Loop(program, schedule, text, number).lines())
        for number in range(len(schedule.loops))
    ]
    row = [f"begin_row(row, {buffers});", *loops, f"end_row(row, {buffers});"]
    unit = [
        *[f"Buffer<{number}> buffer{number}(unit);  // {schedule.buffers[number].role}" for number in numbers],
        "const Row first(unit);",
        f"begin_unit(first, {buffers});",
        function("for (Row row = first; row.exists(); row.next())", row),
        f"end_unit(first, {buffers});",
    ]
    body = [
        "using namespace schemac::cuda;",
        "[[maybe_unused]] const math::Constants constants{parameters.constants};",
        function("for (Unit unit(parameters); unit.exists(); unit.next())", unit),
    ]
    # The second bound keeps ptxas from spilling registers to fit more blocks on a multiprocessor.
    head = 'extern "C" __global__ void __launch_bounds__(schemac::cuda::kBlockThreads, 1)'
    kernel = function(f"{head}\n{name}(const schemac::cuda::Parameters parameters)", body)
    return f"#include <schemac/cuda/kernel.h>\n\n{kernel}"


class _Loop:
    """Spells one loop. `loaded3` and `stored2` hold a thread's columns of step 3 and of the loop's third store.

    Each thread of a row has all of the row's values in registers, so a loop over rows is no loop here.
    """

    def __init__(self, program: Program, schedule: Schedule, text: StepText, number: int) -> None:
        self._schedule, self._text, self._number = schedule, text, number
        self._steps, self._loop = schedule.formula.steps, schedule.loops[number]
        self._name = f"{program.operator.namespace}::{program.operator.name.name}"

    def lines(self) -> list[str]:
        loop, text = self._loop, self._text
        lines = text.constant_definitions(loop)
        per_row = [load for load in loop.loads if self._steps[load.step].is_per_row]
        lines += [text.loaded(index, f"{self._buffer(view)}.get()") for index, view in per_row]
        if loop.domain is None:
            stores = [f"{self._buffer(view)}.set({text.stored(index)});" for index, view in loop.stores]
            return [*lines, *self._definitions(), *stores]
        lines += [f"{ACCUMULATORS[self._steps[index].function]} total{index};" for index, _ in loop.reductions]
        turn = self._turn([load for load in loop.loads if load not in per_row])
        lines.append(function(f"for (Turn turn(row, {self._number}); turn.exists(); turn.next())", turn))
        lines += map(self._result, loop.reductions)
        # A later loop may read what other threads have stored, or overwrite an input that they have yet to read.
        is_followed = any(later.domain is not None for later in self._schedule.loops[self._number + 1 :])
        return [*lines, "synchronize();"] if loop.stores and is_followed else lines

    def _turn(self, loads: list[Access]) -> list[str]:
        loop = self._loop
        lines = [f"const Pack loaded{index} = {self._method('load', view)}(turn);" for index, view in loads]
        lines += [f"Pack stored{place};" for place in range(len(loop.stores))]
        lines += ["#pragma unroll", function("for (int lane = 0; lane < kPack; ++lane)", self._lane(loads))]
        lines += [f"{self._method('store', view)}(turn, stored{place});" for place, (_, view) in enumerate(loop.stores)]
        sums = [index for index, _ in loop.reductions if self._steps[index].function == "sum"]
        return lines + [f"total{index}.end_turn();" for index in sums]

    def _lane(self, loads: list[Access]) -> list[str]:
        loop, text = self._loop, self._text
        used = [*loop.steps, *[index for index, _ in loop.reductions]]
        needs_column = any(self._steps[index].function in ("is_column", "gather", "only") for index in used)
        return [
            *(["const T column = T(turn.column(lane));"] if needs_column else []),
            *[text.loaded(index, f"loaded{index}.lanes[lane]") for index, _ in loads],
            *self._definitions(),
            *[f"stored{place}.lanes[lane] = {text.stored(index)};" for place, (index, _) in enumerate(loop.stores)],
            *[self._accumulate(index) for index, _ in loop.reductions],
        ]

    def _definitions(self) -> list[str]:
        return [f"auto v{index} = {self._text.expression(index)};" for index in self._loop.steps]

    def _accumulate(self, index: int) -> str:
        step = self._steps[index]
        value, *column = map(self._text.value, step.operands)
        picks = f" && column == {column[0] if column else 'T(0)'}" if step.function in ("gather", "only") else ""
        return f"total{index}.add({value}, turn.has(lane){picks});"

    def _result(self, reduction: Access) -> str:
        step, buffer = self._steps[reduction.step], self._buffer(reduction.view)
        lines = [f"{buffer}.set(total{reduction.step}.result());"]
        if step.function == "gather":
            column = self._text.value(step.operands[1])
            lines.append(f'check_index({column}, parameters.widths[{self._number}], "{self._name}");')
        return function(f"if ({buffer}.kIsUsed)", lines)

    def _buffer(self, view: int) -> str:
        return f"buffer{self._schedule.views[view].buffer}"

    def _method(self, name: str, view: int) -> str:
        return f"{self._buffer(view)}.{name}<{view}, {self._schedule.views[view].pace}>"
