"""Formulas.cpp: the tables that describe a library's formulas to the runtime, as schemac/formula_table.h defines."""

from collections.abc import Iterable, Iterator, Sequence

from schemac import ir
from schemac.backends.library.formulas import has_cpu_kernel, is_runtimes
from schemac.backends.library.formulas.functions import enumerator, formula_support
from schemac.backends.library.formulas.steps import ElementSteps, literal
from schemac.backends.library.tags import registered_tags
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import function
from schemac.formulas.integers import has_integers_of_its_own, integer_steps
from schemac.formulas.schedule import is_costly
from schemac.lowering.cpp_literals import cpp_string

_CAPABILITIES = ("DEFAULT", "AVX2", "AVX512")
_FORMS = {"functional": "Functional", "inplace": "InPlace", "out": "Out"}


def table_files(library: ir.Library, context: Context) -> Iterator[File]:
    """Yields the tables, and the source that compiles the runtime into a library."""
    ufuncs = [ufunc for ufunc in library.ufuncs if ufunc.group.functional.formula]
    operators = [ufunc.group.functional for ufunc in ufuncs]
    rows = [_registration(row, library, context) for row in library.registrations if is_runtimes(row, library)]
    # The operators of the gradients change with a formula, so they are defined here, and not in Register.cpp.
    backwards = [operator for operator in operators if operator.is_backward]
    registration = [*define_statements(backwards, library), *_call("implement", "Registration", rows)]
    yield context.render(
        "formula_tables",
        declarations="\n".join([line for operator in operators for line in _declarations(operator, library)]),
        body="\n\n".join([_Table(ufunc, library).spell() for ufunc in ufuncs]),
        registrations="\n".join(registration),
    )
    yield context.render("formula_runtime", part="kernels")
    yield from formula_support("formula_runtime", context)


def define_statements(operators: Sequence[ir.Operator], library: ir.Library) -> list[str]:
    """Returns the statements that have the runtime define operators, in the given order."""
    tags = [tuple(registered_tags(operator, library)) for operator in operators]
    names = {distinct: f"tags{index}" for index, distinct in enumerate(dict.fromkeys(filter(None, tags)))}
    lines = [_array("int", name, [f"int(at::Tag::{tag})" for tag in distinct]) for distinct, name in names.items()]
    rows = [
        f"{{{cpp_string(str(operator.schema))}, {names.get(own, '{}')}}}"
        for operator, own in zip(operators, tags, strict=True)
    ]
    return lines + _call("define", "Definition", rows)


def _call(runtime_function: str, row_type: str, rows: Sequence[str]) -> list[str]:
    """Returns the statements that pass a table to the runtime. C++ has no empty arrays."""
    table = function(f"const ::schemac::formulas::{row_type} to_{runtime_function}[] =", [f"{row}," for row in rows])
    return [f"{table};", f"::schemac::formulas::{runtime_function}(library, to_{runtime_function});"] if rows else []


def _array(type_: str, name: str, items: Iterable[object]) -> str:
    return f"const {type_} {name}[] = {{{', '.join(map(str, items))}}};"


def _declarations(operator: ir.Operator, library: ir.Library) -> Iterator[str]:
    """Each kernel is weak, since a build may leave out any instruction set, and CUDA."""
    name = operator.name.identifier
    yield f"SCHEMAC_HIDDEN extern Formula {name}_formula;"
    yield f"[[gnu::weak]] SCHEMAC_HIDDEN CudaKernel {name}_cuda;"
    for capability in _CAPABILITIES if has_cpu_kernel(operator, library) else ():
        yield f"[[gnu::weak]] SCHEMAC_HIDDEN extern const CpuKernels {name}_cpu_{capability};"


def _registration(row: ir.Registration, library: ir.Library, context: Context) -> str:
    operator, group = row.operator, library.group_of(row.operator)
    assert group is not None
    key, formula = context.profile.runtime_keys.get(row.key, row.key), f"&{group.functional.name.identifier}_formula"
    form = _FORMS[operator.schema.kind]
    return f'{{"{operator.name.text}", "{key}", Strategy::{row.strategy.name}, Form::{form}, {formula}}}'


class _Table:
    """Spells the `Formula` of one operator, after the arrays that it points to."""

    def __init__(self, ufunc: ir.Ufunc, library: ir.Library) -> None:
        self._ufunc, self._library, self._operator = ufunc, library, ufunc.group.functional
        self._name, self._steps = self._operator.name.identifier, ElementSteps(self._operator)
        self._formula = self._steps.formula
        self._positions = {argument.name: index for index, argument in enumerate(self._operator.schema.inputs)}

    def spell(self) -> str:
        name, formula = self._name, self._formula
        integers = integer_steps(self._operator, formula)
        steps = [f"{self._step(step, index in integers)}," for index, step in enumerate(formula.steps)]
        lines = [
            function(f"const Step {name}_steps[] =", steps) + ";",
            _array("short", f"{name}_results", formula.results),
        ]
        if constants := [f"{{{step}, {_boolean(is_stored)}}}" for step, is_stored in self._steps.constants]:
            lines.append(_array("Constant", f"{name}_constants", constants))
        lines += self._backwards()
        fields = [f".{field} = {value}," for field, value in self._fields().items() if value]
        return "\n".join([*lines, function(f"Formula {name}_formula =", fields) + ";"])

    def _fields(self) -> dict[str, str | bool]:
        """Returns the value of each field. One that is false keeps its default."""
        name, operator, formula = self._name, self._operator, self._formula
        forward, kernels = self._library.forward_of(operator), [f"&{name}_cpu_{set_}" for set_ in _CAPABILITIES]
        return {
            "name": f'"{operator.namespace}::{operator.name.name}"',
            "overload": f'"{operator.name.overload}"',
            "steps": f"{name}_steps",
            "results": f"{name}_results",
            "constants": bool(self._steps.constants) and f"{name}_constants",
            "dtypes": " | ".join([f"k{loops.dtype}" for loops in self._ufunc.loops]),
            "is_costly": is_costly(formula) and "true",
            "has_ties": bool(self._steps.ties) and "true",
            "has_own_integers": has_integers_of_its_own(operator, formula) and "true",
            "cpu": has_cpu_kernel(operator, self._library) and f"{{{', '.join(kernels)}}}",
            "cuda": f"&{name}_cuda",
            "backwards": bool(formula.backwards) and f"{name}_backwards",
            "forward": forward is not None and f"&{forward.name.identifier}_formula",
        }

    def _step(self, step: ir.Step, may_be_integer: bool) -> str:
        given = (self._positions[step.text],) if step.function == "argument" else step.operands
        operands = ", ".join(map(str, [*given, -1, -1, -1][:3]))
        number = literal(step.text) if step.function == "number" else "0"
        flags = f"{_boolean(step.is_uniform)}, {_boolean(may_be_integer)}"
        return f"{{Function::{enumerator(step.function)}, {{{operands}}}, {flags}, {number}}}"

    def _backwards(self) -> list[str]:
        lines, rows = [], []
        for index, backward in enumerate(self._formula.backwards):
            operator = self._library.find(backward.operator.text)
            assert operator is not None
            own = [self._positions[argument.name] for argument in operator.schema.inputs[len(backward.grads) :]]
            sources, targets = f"{self._name}_sources{index}", f"{self._name}_targets{index}"
            lines.append(_array("short", sources, [*[f"~{result}" for result in backward.grads], *own]))
            lines.append(_array("short", targets, [self._positions[target] for target in backward.targets]))
            rows.append(f"{{&{operator.name.identifier}_formula, {sources}, {targets}}}")
        return [*lines, _array("Backward", f"{self._name}_backwards", rows)] if rows else []


def _boolean(value: bool) -> str:
    return "true" if value else "false"
