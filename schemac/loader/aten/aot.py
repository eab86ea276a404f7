"""Reads PyTorch's declarations of AOT kernels. They are constants in Python files, which are parsed and never run."""

import ast
from pathlib import Path
from typing import Any

from schemac.base.diagnostics import Diagnostic, Location
from schemac.base.inputs import glob, read_text
from schemac.context import Context
from schemac.ir.aot import AotHook

# The constants of a declaration, with their defaults, in the order of AotHook's fields. The first two are required.
_CONSTANTS = {"ATEN_OP": "", "DISPATCH_KEY": "", "STRUCTURED": True, "UNCONDITIONAL": False}
_HINT = "the file is not run; `aot_ops` can name a folder that has one file of plain constants for each operator"


def read_hooks(folder: Path, context: Context) -> tuple[AotHook, ...]:
    """Reads each `*/aot.py` under `folder`, and reports those that are not plain declarations."""
    hooks = []
    for path in glob(folder, "*/aot.py"):
        try:
            hooks.append(_hook(ast.parse(read_text(path)), str(path)))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            place = Location(str(path), getattr(error, "lineno", None) or 1)
            context.diagnostics.append(Diagnostic("bad-aot-hook", getattr(error, "msg", str(error)), place, _HINT))
    return tuple(sorted(hooks, key=lambda hook: (hook.key, hook.name)))


def _hook(module: ast.Module, path: str) -> AotHook:
    """Returns the declaration in one parsed file. Raises ValueError if it is not made of plain constants."""
    if any(isinstance(statement, ast.FunctionDef) and statement.name == "declarations" for statement in module.body):
        raise ValueError("this file computes its declarations")
    name, key, is_structured, is_unconditional = [_constant(module, constant) for constant in _CONSTANTS]
    return AotHook(name, key, is_structured, is_unconditional, Location(path, _bindings(module, "ATEN_OP")[0].lineno))


def _constant(module: ast.Module, name: str) -> Any:
    """Returns the literal that a file assigns to `name`, or the default. Raises ValueError for anything else."""
    default, bindings = _CONSTANTS[name], _bindings(module, name)
    assignments = [statement for statement in module.body if isinstance(statement, ast.Assign | ast.AnnAssign)]
    values = [assignment.value for assignment in assignments if _sets(assignment, name)]
    match values:
        case [] if not bindings and default != "":
            return default
        case [ast.Constant(value)] if len(bindings) == 1 and type(value) is type(default):
            return value
    raise ValueError(f"`{name}` must be set once, to a literal {type(default).__name__}")


def _sets(assignment: ast.Assign | ast.AnnAssign, name: str) -> bool:
    targets = assignment.targets if isinstance(assignment, ast.Assign) else [assignment.target]
    return name in map(ast.unparse, targets)


def _bindings(module: ast.Module, name: str) -> list[ast.Name | ast.alias]:
    """Returns the assignments and imports that bind `name` anywhere in a file.

    This includes those under a condition, whose effect cannot be known without running the file.
    """
    return [
        node
        for node in ast.walk(module)
        if (isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store))
        or (isinstance(node, ast.alias) and name == (node.asname or node.name))
    ]
