"""The `cuda` backend of PyTorch's tree: each ufunc's functors, and the code that launches them."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.aten.includes import include_lines
from schemac.backends.aten.ufuncs import lowered_ufuncs, why_skipped
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.ufuncs.cuda import CUDA_HEADERS, functor_source


class Cuda:
    """Writes one CUDA source for each ufunc."""

    name = "cuda"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        includes = include_lines(CUDA_HEADERS, context)
        for ufunc in lowered_ufuncs(library, "CUDA", context):
            body = functor_source(ufunc, "at::native::gpu_kernel")
            yield context.render("ufunc_cuda", name=ufunc.name, includes=includes, body=body, **ufunc.classes("CUDA"))

    def skips(self, operator: ir.Operator, library: ir.Library, context: AtenContext) -> str | None:
        return why_skipped(operator, library, "CUDA", context)


BACKEND = Cuda()
