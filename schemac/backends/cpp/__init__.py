"""The `cpp` backend: headers that declare the operators and their kernels."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.cpp.clashes import Clashes
from schemac.backends.cpp.declarations import Declarations
from schemac.backends.cpp.headers import Headers
from schemac.context import Context
from schemac.lowering.aot import has_stub_files, stub_declarations
from schemac.lowering.api import has_cpp_signature
from schemac.lowering.conventions import Conventions
from schemac.output import File


class Cpp:
    name = "cpp"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        by_root: dict[str, list[ir.Operator]] = {}
        for operator in library.operators:
            by_root.setdefault(operator.name.root, []).append(operator)
        conventions, headers = Conventions(context.profile), Headers(library, context)
        clashes = Clashes(conventions, context)
        for root in sorted(by_root):
            operators = [
                Declarations(each, library.group_of(each), conventions, context)
                for each in by_root[root]
                if has_cpp_signature(each, conventions, context)
            ]
            clashes.check(operators)
            yield from headers.add(root, operators)
        yield from headers.finish()
        if has_stub_files(context):
            yield context.render("aot_header", body=stub_declarations(library, conventions, context))
        yield from context.support_files("operator")


BACKEND = Cpp()
