"""Formulas.cpp: the tables that describe a library's formulas to the runtime, as schemac/formula_table.h defines."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.backends.library.formulas import computing_operators, is_runtimes
from schemac.backends.library.formulas.functions import formula_support
from schemac.backends.library.formulas.table import FormulaTable, array
from schemac.backends.library.tags import registered_tags
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import function
from schemac.lowering.cpp_literals import cpp_string

_FORMS = {"functional": "Functional", "inplace": "InPlace", "out": "Out"}


def table_files(library: ir.Library, context: Context) -> Iterator[File]:
    """Yields the tables, and the sources that compile the runtime into a library."""
    tables = [FormulaTable(operator, library).spell() for operator in computing_operators(library)]
    rows = [_registration(row, library, context) for row in library.registrations if is_runtimes(row, library)]
    # Internal operators come and go with a formula's text, so they are defined here, and not in Register.cpp.
    internal = [operator for operator in library.operators if operator.is_internal]
    registration = [*define_statements(internal, library), *_call("implement", "Registration", rows)]
    yield context.render("formula_tables", body="\n\n".join(tables), registrations="\n".join(registration))
    yield context.render("formula_runtime", part="kernels")
    yield from formula_support("formula_runtime", context)
    yield context.render("formula_cpu_runtime", part="cpu")
    yield from formula_support("formula_cpu_runtime", context)


def define_statements(operators: Sequence[ir.Operator], library: ir.Library) -> list[str]:
    """Returns the statements that have the runtime define operators, in the given order."""
    tags = [tuple(registered_tags(operator, library)) for operator in operators]
    names = {distinct: f"tags{index}" for index, distinct in enumerate(dict.fromkeys(filter(None, tags)))}
    lines = [array("int", name, [f"int(at::Tag::{tag})" for tag in distinct]) for distinct, name in names.items()]
    rows = [
        f"{{{cpp_string(str(operator.schema))}, {names.get(own, '{}')}}}"
        for operator, own in zip(operators, tags, strict=True)
    ]
    return lines + _call("define", "Definition", rows)


def _call(runtime_function: str, row_type: str, rows: Sequence[str]) -> list[str]:
    """Returns the statements that pass a table to the runtime. C++ has no empty arrays."""
    table = function(f"const ::schemac::formulas::{row_type} to_{runtime_function}[] =", [f"{row}," for row in rows])
    return [f"{table};", f"::schemac::formulas::{runtime_function}(library, to_{runtime_function});"] if rows else []


def _registration(row: ir.Registration, library: ir.Library, context: Context) -> str:
    owner, form = _owner(row.operator, library)
    key, formula = context.profile.runtime_keys.get(row.key, row.key), f"&{owner.identifier}_formula"
    return f'{{"{row.operator.name.text}", "{key}", Strategy::{row.strategy.name}, Form::{form}, {formula}}}'


def _owner(operator: ir.Operator, library: ir.Library) -> tuple[ir.OperatorName, str]:
    """Returns the operator whose table serves this one, and the form in which this one calls that formula."""
    if forward := library.forward_of(operator):
        return forward.name, "Backward"
    if operator.formula:
        return (
            (operator.formula.functional, "Updating") if operator.formula.functional else (operator.name, "Functional")
        )
    group = library.group_of(operator)
    assert group is not None
    return group.functional.name, _FORMS[operator.schema.kind]
