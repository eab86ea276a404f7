"""Handles the options that select operators, which both PyTorch's tree and ExecuTorch have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from schemac import ir
from schemac.base.diagnostics import Diagnostic, Location
from schemac.base.options import StrPath
from schemac.context import Context
from schemac.ir.selection import EVERYTHING


def selection_of(names: Sequence[str] | None, path: StrPath | None, context: Context) -> ir.Selection:
    """Returns the operators that a selective build keeps, given by their names or by a selected_operators.yaml."""
    if names is not None and path is not None:
        report_option("operators are selected both by name and by a file", "keep one of them", context)
    elif path is not None:
        from schemac.loader.selection import read_selection  # few runs need its classes

        return read_selection(Path(path), context)
    elif names is not None:
        for name in [name for name in names if "::" not in name]:
            hint = f"write `{context.library_name}::{name}`"
            report_option(f"`{name}` selects no operator", hint, context, "warning")
        return ir.Selection.of_names(names)
    return EVERYTHING


def report_option(message: str, hint: str, context: Context, severity: Literal["error", "warning"] = "error") -> None:
    """Reports a bad option. Options have no place in a file, so the diagnostic names the source as a whole."""
    context.diagnostics.append(Diagnostic("bad-option", message, Location(str(context.source)), hint, None, severity))
