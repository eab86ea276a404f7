"""A compiler for PyTorch operator schemas."""

from schemac import ir
from schemac.backends import Backend
from schemac.compiler import Result, analyze, compile, parse
from schemac.context import Context
from schemac.diagnostics import CompileError, Diagnostic, Location
from schemac.ir import Library, Operator, Schema
from schemac.output import File
from schemac.passes import Pass
from schemac.tree import installed_torch_yaml

__all__ = [
    "Backend",
    "CompileError",
    "Context",
    "Diagnostic",
    "File",
    "Library",
    "Location",
    "Operator",
    "Pass",
    "Result",
    "Schema",
    "analyze",
    "compile",
    "installed_torch_yaml",
    "ir",
    "parse",
]
