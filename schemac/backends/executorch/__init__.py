"""The `executorch` backend: it registers kernels with ExecuTorch's runtime, and custom operators with PyTorch."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.executorch.bound import bound_operators
from schemac.backends.executorch.custom import custom_header, custom_sources
from schemac.backends.executorch.headers import functions_header, natives_header
from schemac.backends.executorch.table import table_files
from schemac.base.output import File
from schemac.context.executorch import ExecuTorchContext


class Executorch:
    """Generates the headers and kernel tables for the selected operators, and the sources for any custom ones."""

    name = "executorch"

    def emit(self, library: ir.Library, context: ExecuTorchContext) -> Iterator[File]:
        operators = bound_operators(library, context)
        custom = [operator for operator in operators if operator.ir.is_custom]
        yield functions_header(operators, context)
        yield natives_header(operators, context)
        yield context.render("manual_header")
        yield from table_files(operators, context)
        if context.options.custom_ops is not None:
            yield custom_header(custom, context)
        if custom:
            yield from custom_sources(custom, context)


BACKEND = Executorch()
