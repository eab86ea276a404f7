"""The `cuda` backend of a library: the functors of each ufunc or formula, and the code that launches them."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.library.ufuncs import formula_in_loop, loop_files, lowered_ufuncs
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import function, include, returning
from schemac.emit.ufuncs import LoweredUfunc, why_no_loops
from schemac.emit.ufuncs.cuda import CUDA_HEADERS, OPMATH, cuda_source, functor_source


class Cuda:
    """Generates one CUDA source for each ufunc or formula."""

    name = "cuda"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        includes = "\n".join(map(include, CUDA_HEADERS))
        for ufunc in lowered_ufuncs(library, context):
            body = _formula_source(ufunc) if ufunc.operator.formula else functor_source(ufunc, "schemac::gpu_loop")
            classes = ufunc.classes("CUDA")
            yield from loop_files("ufunc_cuda", ufunc, library, context, includes=includes, body=body, **classes)

    def skips(self, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
        return why_no_loops(library.group_of(operator))


def _formula_source(ufunc: LoweredUfunc) -> str:
    """Returns the CUDA code of a formula. Its functor is a lambda, as ATen's loop for several outputs requires."""
    launcher, count = f"{ufunc.name}_launch", ufunc.outputs
    returns = "scalar_t" if count == 1 else f"thrust::tuple<{', '.join(['scalar_t'] * count)}>"
    operands = ", ".join([f"scalar_t {tensor.name}" for tensor in ufunc.tensors])
    widened = ", ".join([f"opmath_t({tensor.name})" for tensor in ufunc.tensors])
    steps = [
        f"const auto results = formula({widened});",
        *returning([f"scalar_t(results[{index}])" for index in range(count)]),
    ]
    lines = [
        OPMATH,
        f"const auto formula = {formula_in_loop(ufunc)};",
        function(f"schemac::launch<{count}>(iter, [=] GPU_LAMBDA({operands}) -> {returns}", steps) + ");",
    ]
    launch = function(f"template <typename scalar_t>\n{ufunc.loop_head(launcher)}", lines)
    return cuda_source([], [launch], {loops.dtype: launcher for loops in ufunc.ir.loops}, ufunc)


BACKEND = Cuda()
