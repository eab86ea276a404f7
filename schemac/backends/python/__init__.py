"""The `python` backend: the bindings of PyTorch's own operators, or a library's Python package."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.python import aten, package
from schemac.context import Context
from schemac.output import File


class Python:
    name = "python"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        context.require_release()
        # A wheel does not export enough of PythonArgParser for a library to use it.
        emit = aten.emit if context.profile.python_arg_parser else package.emit
        return emit(library, context)

    def skips(self, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
        return context.profile.skips_python(operator)


BACKEND = Python()
