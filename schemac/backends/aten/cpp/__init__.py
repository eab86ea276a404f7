"""The `cpp` backend of PyTorch's tree: the headers that declare its operators and their kernels."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.aten.aot import has_stub_files, stub_declarations
from schemac.backends.aten.cpp.headers import AtenHeaders
from schemac.base.output import File
from schemac.context.aten import AtenContext


class Cpp:
    """Writes ATen's headers, and the header of the AOT stubs in the releases that have one."""

    name = "cpp"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        yield from AtenHeaders(library, context).files()
        if has_stub_files(library, context):
            yield context.render("aot_header", body=stub_declarations(library, context))


BACKEND = Cpp()
