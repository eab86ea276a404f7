"""The `cuda` backend of a library: the functors of each ufunc or formula, and the code that launches them."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.library.ufuncs import loop_files, lowered_ufuncs
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import include
from schemac.emit.ufuncs import why_no_loops
from schemac.emit.ufuncs.cuda import CUDA_HEADERS, functor_source


class Cuda:
    """Generates one CUDA source for each ufunc or formula."""

    name = "cuda"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        includes = "\n".join(map(include, CUDA_HEADERS))
        for ufunc in lowered_ufuncs(library, context):
            body = functor_source(ufunc, "schemac::gpu_loop")
            classes = ufunc.classes("CUDA")
            yield from loop_files("ufunc_cuda", ufunc, library, context, includes=includes, body=body, **classes)

    def skips(self, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
        return None if library.computes_formula(operator) else why_no_loops(library.group_of(operator))


BACKEND = Cuda()
