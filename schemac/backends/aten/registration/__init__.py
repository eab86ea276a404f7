"""The `registration` backend of PyTorch's tree: the sources that define its operators and register their kernels."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.aten.aot import has_stub_files, stub_definitions
from schemac.backends.aten.registration.backend_select import backend_select_file
from schemac.backends.aten.registration.calls import operator_files
from schemac.backends.aten.registration.composites import composites_file
from schemac.backends.aten.registration.key_sources import key_files
from schemac.backends.aten.registration.lowered import lowered_operators
from schemac.backends.aten.registration.schemas import operator_list_file, schemas_file
from schemac.base.output import File
from schemac.context.aten import AtenContext


class Registration:
    """Writes the Register*.cpp sources, and the other sources that define ATen's operators."""

    name = "registration"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        operators = lowered_operators(library, context)
        if context.has_errors:
            return
        yield from key_files(operators, library, context)
        yield from operator_files(operators, context)
        yield backend_select_file(operators, library, context)
        yield composites_file(library, context)
        yield schemas_file(library, context)
        yield operator_list_file(library, context)
        yield context.render("function_source")
        yield context.render("method_source")
        if has_stub_files(library, context):
            yield context.render("aot_source", body=stub_definitions(library))


BACKEND = Registration()
