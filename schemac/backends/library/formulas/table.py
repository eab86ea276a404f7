"""The table of one formula: its steps, and the programs of its results and of its gradients."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from schemac import ir
from schemac.backends.library.formulas.functions import enumerator
from schemac.backends.library.formulas.steps import literal
from schemac.emit.cpp_code import function
from schemac.formulas.dynamic import guarded_comparisons
from schemac.formulas.integers import has_integers_of_its_own, integer_steps
from schemac.formulas.programs import Program, may_tie, programs_of
from schemac.formulas.schedule import Schedule, is_pointwise
from schemac.formulas.schedule.stages import is_costly
from schemac.formulas.structure import read_operands, shaping_steps, steps_read_by
from schemac.lowering.cpp_literals import cpp_string

_CAPABILITIES = ("DEFAULT", "AVX2", "AVX512")


class FormulaTable:
    """Spells the `Formula` of one operator, after the arrays that it points to."""

    def __init__(self, operator: ir.Operator, library: ir.Library) -> None:
        assert operator.formula is not None
        self._operator, self._formula, self._name = operator, operator.formula, operator.name.identifier
        self._programs = programs_of(operator, library)
        self._whole = self._programs[-1].schedule.formula  # the steps of the gradients follow those of the formula
        inputs, count = operator.schema.inputs, len(self._formula.results)
        grads = self._programs[1].operator.schema.inputs[:count] if self._formula.backwards else ()
        self._positions = {argument.name: position for position, argument in enumerate(inputs)}
        self._positions |= {grad.name: ~result for result, grad in enumerate(grads)}
        self._tensors = [argument.name for argument in inputs if argument.leaf == "Tensor"]
        self._integers = integer_steps(operator, self._whole)
        self._shaping = shaping_steps(self._formula)
        self._guarded = guarded_comparisons(self._formula)
        self._lines: list[str] = []

    def spell(self) -> str:
        operator, formula, programs = self._operator, self._formula, self._programs
        fields = {
            "name": f'"{operator.namespace}::{operator.name.name}"',
            "overload": f'"{operator.name.overload}"',
            "steps": self._rows("Step", f"{self._name}_steps", map(self._step, range(len(self._whole.steps)))),
            "tensors": self._rows("TensorArgument", f"{self._name}_tensors", self._tensor_arguments()),
            "dtypes": " | ".join([f"k{dtype}" for dtype in operator.dtypes]),
            "is_elementwise": _boolean(formula.is_elementwise),
            "is_pointwise": _boolean(is_pointwise(formula)),
            "forward": self._program(programs[0]),
            "backward": self._program(programs[1]) if formula.backwards else "",
            "targets": self._rows("Target", f"{self._name}_targets", self._targets()),
        }
        return "\n".join([*self._lines, f"{_initializer(f'Formula {self._name}_formula =', fields)};"])

    def _rows(self, type_: str, name: str, rows: Iterable[Sequence[object]]) -> str:
        """Adds an array of structs and returns its name, or "" if it has no rows, as C++ has no empty arrays."""
        lines = [f"{{{', '.join(map(str, row))}}}," for row in rows]
        self._lines += [function(f"const {type_} {name}[] =", lines) + ";"] if lines else []
        return name if lines else ""

    def _step(self, index: int) -> list[object]:
        step, name = self._whole.steps[index], enumerator(self._whole.steps[index].function)
        operands = step.operands
        if step.function in ("argument", "present"):
            operands = (self._positions[step.text],)
            name = "gradient" if step.function == "argument" and operands[0] < 0 else name
        extent = "Call" if step.is_uniform else "Row" if step.is_per_row else "Element"
        is_integer = step.text.lstrip("-").isdigit() and step.function == "number"
        flags = {
            "kIsCondition": step.is_condition,
            "kMayBeInteger": index in self._integers if self._formula.is_elementwise else is_integer,
            "kShapes": step.function == "width" and index in self._shaping,
            "kIsGuarded": index in self._guarded,
        }
        return [
            f"Function::{name}",
            f"{{{', '.join(map(str, [*operands, -1, -1, -1][:3]))}}}",
            len(read_operands(step)),
            f"Extent::{extent}",
            self._programs[-1].domains[index],
            " | ".join(filter(flags.get, flags)) or 0,
            *([self._guarded.index(index)] if index in self._guarded else _setting(step)),
        ]

    def _tensor_arguments(self) -> Iterator[list[object]]:
        per_row = {step.text for step in self._formula.steps if step.function == "argument" and step.is_per_row}
        for argument in self._operator.schema.inputs:
            if argument.leaf == "Tensor":
                is_optional = _boolean(argument.type != ir.TENSOR)
                yield [
                    cpp_string(argument.name),
                    self._positions[argument.name],
                    is_optional,
                    _boolean(argument.name in per_row),
                ]

    def _targets(self) -> Iterator[list[object]]:
        """Yields each tensor that has a gradient, with masks of the tensors and the gradients that it reads."""
        for backward in self._formula.backwards:
            for name, result in zip(backward.targets, self._whole.results, strict=True):
                read = [self._whole.steps[index] for index in steps_read_by(self._whole, [result])]
                names = {step.text for step in read if step.function == "argument"}
                tensors = sum(1 << place for place, tensor in enumerate(self._tensors) if tensor in names)
                grads = sum(1 << ~self._positions[grad] for grad in names if self._positions[grad] < 0)
                yield [self._tensors.index(name), f"{tensors:#b}", f"{grads:#b}"]

    def _program(self, program: Program) -> str:
        name, schedule = program.operator.name.identifier, program.schedule
        steps, kernels = schedule.formula.steps, [f"{name}_cpu_{capability}" for capability in _CAPABILITIES]
        # Each kernel is weak, since a build may leave out any instruction set, or CUDA.
        self._lines += [f"[[gnu::weak]] SCHEMAC_HIDDEN extern const CpuKernels {kernel};" for kernel in kernels]
        self._lines.append(f"[[gnu::weak]] SCHEMAC_HIDDEN extern const ::schemac::formulas::CudaKernel {name}_cuda;")
        self._lines.append(array("short", f"{name}_results", schedule.formula.results))
        constants = [[f"Constant::{kind.title()}", step, beside] for kind, step, beside in program.constants]
        fields = {
            "operator_name": f'"{program.operator.namespace}::{program.operator.name.name}"',
            "step_count": str(len(steps)),
            "results": f"{name}_results",
            "constants": self._rows("Constant", f"{name}_constants", constants),
            "buffers": self._rows("Buffer", f"{name}_buffers", _buffers(schedule)),
            "views": self._rows("View", f"{name}_views", _views(schedule)),
            "loop_domains": self._domains(name, schedule),
            "is_costly": _boolean(is_costly(schedule)),
            "has_ties": _boolean(any(may_tie(steps, index) for loop in schedule.loops for index in loop.steps)),
            "has_own_integers": _boolean(has_integers_of_its_own(self._operator, schedule.formula)),
            "cpu": f"{{{', '.join([f'&{kernel}' for kernel in kernels])}}}",
            "cuda": f"&{name}_cuda",
        }
        return _initializer("", fields).lstrip()

    def _domains(self, name: str, schedule: Schedule) -> str:
        domains = [-1 if loop.domain is None else loop.domain for loop in schedule.loops]
        self._lines.append(array("short", f"{name}_domains", domains))
        return f"{name}_domains"


def _setting(step: ir.Step) -> list[str]:
    """Returns the last fields of a step's row, which hold its `text`: a number, and for some steps a string."""
    if step.function == "number":
        return [literal(step.text)]
    if step.function in ("slice", "part"):
        return [step.text]
    if step.function in ("amax", "width") and step.text:
        return ["1"]
    if step.function == "cast":
        return [f"int(Dtype::{step.text})"]
    return ["0", cpp_string(step.text)] if step.function in ("require", "limit", "argument") else []


def _buffers(schedule: Schedule) -> Iterator[list[object]]:
    for index, buffer in enumerate(schedule.buffers):
        is_early = buffer.role == "result" and schedule.is_written_early(index)
        yield [f"Role::{buffer.role.title()}", buffer.step, buffer.place, _boolean(is_early)]


def _views(schedule: Schedule) -> Iterator[list[object]]:
    writers = {
        view: number for number, loop in enumerate(schedule.loops) for _, view in (*loop.stores, *loop.reductions)
    }
    for index, view in enumerate(schedule.views):
        yield [view.buffer, view.step, view.parent, view.cut, view.side, writers.get(index, -1)]


def _initializer(head: str, fields: Mapping[str, str]) -> str:
    """Returns a struct's designated initializer. A field whose value is "" keeps its default."""
    return function(head, [f".{field} = {value}," for field, value in fields.items() if value])


def array(type_: str, name: str, items: Iterable[object]) -> str:
    return f"const {type_} {name}[] = {{{', '.join(map(str, items))}}};"


def _boolean(value: bool) -> str:
    return "true" if value else "false"
