"""The sources of libtorch that define its operators and register their kernels."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.registration.aten.backend_select import backend_select_file
from schemac.backends.registration.aten.calls import operator_files
from schemac.backends.registration.aten.composites import composites_file
from schemac.backends.registration.aten.key_sources import key_files
from schemac.backends.registration.aten.lowered import LoweredOperator
from schemac.backends.registration.aten.outside import outside_files
from schemac.backends.registration.aten.schemas import operator_list_file, schemas_file
from schemac.context import Context
from schemac.lowering.aot import has_stub_files, stub_definitions
from schemac.lowering.api import has_cpp_signature
from schemac.lowering.conventions import Conventions
from schemac.output import File


def files(library: ir.Library, context: Context) -> Iterator[File]:
    conventions = Conventions(context.profile)
    operators = [
        LoweredOperator(each, library.group_of(each), conventions)
        for each in library.operators
        if has_cpp_signature(each, conventions, context)
    ]
    if context.has_errors:
        return
    if context.is_outside:
        yield from outside_files(operators, context)
        return
    yield from key_files(operators, context)
    yield from operator_files(operators, context)
    yield backend_select_file(operators, context)
    yield composites_file(library, conventions, context)
    yield schemas_file(library, context)
    yield operator_list_file(library, context)
    yield context.render("function_source")
    yield context.render("method_source")
    if has_stub_files(context):
        yield context.render("aot_source", body=stub_definitions(library, context))
