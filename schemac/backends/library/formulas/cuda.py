"""The CUDA kernel of a formula: a lambda for one element, which ATen's loops launch."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.library.formulas.functions import formula_support
from schemac.backends.library.formulas.steps import ElementSteps
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import function, returning

_PARAMETERS = "at::TensorIteratorBase& iter, [[maybe_unused]] const double* constants"


def cuda_kernel_files(ufunc: ir.Ufunc, context: Context) -> Iterator[File]:
    operator = ufunc.group.functional
    name = operator.name.identifier
    launcher = function(
        f"template <typename scalar_t>\nvoid {name}_launch({_PARAMETERS})", _launch(ElementSteps(operator))
    )
    cases = [
        f"  AT_DISPATCH_CASE(at::ScalarType::{loops.dtype}, [&] {{ {name}_launch<scalar_t>(iter, constants); }})"
        for loops in ufunc.loops
    ]
    switch = [f'AT_DISPATCH_SWITCH(iter.common_dtype(), "{operator.namespace}::{operator.name.name}",', *cases, ");"]
    kernel = function(f"void {name}_cuda({_PARAMETERS})", switch)
    yield context.render("formula_cuda", name=name, launcher=launcher, kernel=kernel)
    yield from formula_support("formula_cuda", context)


def _launch(steps: ElementSteps) -> list[str]:
    count = len(steps.formula.results)
    returns = "scalar_t" if count == 1 else f"thrust::tuple<{', '.join(['scalar_t'] * count)}>"
    parameters = ", ".join([f"[[maybe_unused]] scalar_t in{place}" for place in range(len(steps.tensors))])
    lines = [
        *[f"const T v{index} = T(in{place});" for index, place in steps.loads.items()],
        *[f"const auto v{index} = {steps.expression(index)};" for index in steps.computed],
        *returning([f"scalar_t({steps.value(result)})" for result in steps.formula.results]),
    ]
    return [
        "using T = at::opmath_type<scalar_t>;",
        "using S [[maybe_unused]] = T;",
        *steps.constant_definitions(),
        function(f"schemac::launch<{count}>(iter, [=] GPU_LAMBDA({parameters}) -> {returns}", lines) + ");",
    ]
