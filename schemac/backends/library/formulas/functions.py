"""Writes the table of formula functions as a C++ macro, from which the runtime makes its interpreters."""

from collections.abc import Iterator

from schemac.backends.library.formulas.steps import applied
from schemac.base.output import File
from schemac.context import Context
from schemac.formulas.functions import BY_NUMBERS, FUNCTIONS, Function
from schemac.formulas.structure import STRUCTURES
from schemac.lowering.names import CPP_KEYWORDS


def enumerator(function: str) -> str:
    return f"{function}_" if function in CPP_KEYWORDS else function


def formula_support(kind: str, context: Context) -> Iterator[File]:
    """Yields the fixed headers that one kind of file includes, and the table, which all of them include."""
    yield from context.support_files(kind)
    table = context.render("formula_functions", body=_ROWS, structures=", ".join(STRUCTURES))
    yield File(table.path, table.text, is_shared=True)


def _row(name: str, function: Function) -> str:
    """Returns a function's name, its value, and a bound on its integers. Operands are asked for by their place."""
    places = range(len(function.derivatives))
    later = "number" if name in BY_NUMBERS.values() else "value"
    kinds = ["condition" if place < function.conditions else later if place else "value" for place in places]
    value = applied(function.cpp, [f"{kind}({place})" for place, kind in enumerate(kinds)])
    bound = applied(function.integer_size or "NAN", [f"size({place})" for place in places])
    return f"  ROW({enumerator(name)}, {value}, {bound})"


_ROWS = " \\\n".join([_row(name, function) for name, function in FUNCTIONS.items()])
