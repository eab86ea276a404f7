"""The `cuda` backend of a library: each ufunc's functors and their launchers, and formulas' kernels."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.library.formulas import has_formulas
from schemac.backends.library.formulas.cuda import cuda_kernel_files
from schemac.backends.library.ufuncs import loop_files, lowered_ufuncs
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import include
from schemac.emit.ufuncs import why_no_loops
from schemac.emit.ufuncs.cuda import CUDA_HEADERS, functor_source


class Cuda:
    """Generates a source for nvcc for each ufunc, and the text of all formulas' kernels, which needs no nvcc."""

    name = "cuda"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        includes = "\n".join(map(include, CUDA_HEADERS))
        for ufunc in lowered_ufuncs(library, context):
            body = functor_source(ufunc, "schemac::gpu_loop")
            classes = ufunc.classes("CUDA")
            yield from loop_files("ufunc_cuda", ufunc, library, context, includes=includes, body=body, **classes)
        if has_formulas(library):
            yield from cuda_kernel_files(library, context)

    def skips(self, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
        return None if library.computes_formula(operator) else why_no_loops(library.group_of(operator))


BACKEND = Cuda()
