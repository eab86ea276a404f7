"""Generates the module `_formulas`, which fits a library's formulas into the Python side of PyTorch."""

from collections.abc import Iterator

from schemac import ir
from schemac.base.output import File
from schemac.context import Context
from schemac.lowering.names import DECOMPOSITIONS_FUNCTION


def formula_module(library: ir.Library, context: Context) -> Iterator[File]:
    """Yields the module, if the library has a formula."""
    operators = [operator for operator in library.operators if library.computes_formula(operator)]
    if operators:
        functional = [operator.qualified_name for operator in operators if operator.formula]
        writing = [operator.qualified_name for operator in operators if not operator.formula]
        yield context.render("python_formulas", functional=ascii(functional), writing=ascii(writing))


def formula_statements(library: ir.Library) -> list[str]:
    """Returns the statements with which the package's `__init__` starts that module, once its functions exist."""
    if not any(operator.formula for operator in library.operators):
        return []
    functions = [
        _function_row(function)
        for function in library.python_functions
        if any(library.computes_formula(overload.operator) for overload in function.overloads)
    ]
    return [
        "from . import _formulas as _schemac_formulas",
        f"from ._formulas import {DECOMPOSITIONS_FUNCTION}",
        "\n".join(["_schemac_formulas.register([", *functions, "])"]),
    ]


def _function_row(function: ir.PythonFunction) -> str:
    """Returns the source of a pair of a function and the name by which TorchScript knows its operators."""
    operator = function.overloads[0].operator
    path = f"{function.module}.{function.name}" if function.module else function.name
    return f'    ({path}, "{operator.namespace}::{operator.name.name}"),'
