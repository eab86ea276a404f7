"""PyTorch's declarations of AOT kernels: constants in Python files, which are read and never run."""

import ast
from pathlib import Path
from typing import Any

from schemac.base.diagnostics import Diagnostic, Location
from schemac.base.inputs import glob, read_text
from schemac.context import Context
from schemac.ir.aot import AotHook

# In the order of the fields of AotHook, each with its default. The first two have none.
_CONSTANTS = {"ATEN_OP": "", "DISPATCH_KEY": "", "STRUCTURED": True, "UNCONDITIONAL": False}
_HINT = "the file is not run; `aot_ops` can name a folder that has one file of plain constants for each operator"


def read_hooks(folder: Path, context: Context) -> tuple[AotHook, ...]:
    hooks = []
    for path in glob(folder, "*/aot.py"):
        try:
            hooks.append(_hook(ast.parse(read_text(path)), str(path)))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            place = Location(str(path), getattr(error, "lineno", None) or 1)
            context.diagnostics.append(Diagnostic("bad-aot-hook", getattr(error, "msg", str(error)), place, _HINT))
    return tuple(sorted(hooks, key=lambda each: (each.key, each.name)))


def _hook(module: ast.Module, path: str) -> AotHook:
    if any(isinstance(each, ast.FunctionDef) and each.name == "declarations" for each in module.body):
        raise ValueError("this file computes its declarations")
    name, key, is_structured, is_unconditional = [_constant(module, each) for each in _CONSTANTS]
    return AotHook(name, key, is_structured, is_unconditional, Location(path, _bindings(module, "ATEN_OP")[0].lineno))


def _constant(module: ast.Module, name: str) -> Any:
    default, bindings = _CONSTANTS[name], _bindings(module, name)
    values = [each.value for each in module.body if isinstance(each, ast.Assign | ast.AnnAssign) and _sets(each, name)]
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
    """Also those under a condition or by an import, whose value is not known without running the file."""
    return [
        each
        for each in ast.walk(module)
        if (isinstance(each, ast.Name) and each.id == name and isinstance(each.ctx, ast.Store))
        or (isinstance(each, ast.alias) and name == (each.asname or each.name))
    ]
