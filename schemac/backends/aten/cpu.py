"""The `cpu` backend of PyTorch's tree: each ufunc's dispatch stub, and its scalar and vector loops."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.aten.ufuncs import lowered_ufuncs, why_skipped
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.ufuncs.cpu import CpuLoop, kernel_source, stub_source


class Cpu:
    """Writes two sources for each ufunc: one with its dispatch stub, and one with its loops."""

    name = "cpu"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        for ufunc in lowered_ufuncs(library, "CPU", context):
            yield context.render("ufunc_stub", name=ufunc.name, body=stub_source(ufunc), **ufunc.classes("CPU"))
            body = kernel_source(ufunc, lambda scalar, functions: CpuLoop(scalar, functions.vector))
            yield context.render("ufunc_cpu", name=ufunc.name, body=body)

    def skips(self, operator: ir.Operator, library: ir.Library, context: AtenContext) -> str | None:
        return why_skipped(operator, library, "CPU", context)


BACKEND = Cpu()
