"""Generates the calls that bypass ExecuTorch's runtime, and so must choose among an operator's kernels themselves."""

from collections.abc import Callable, Iterable

from schemac import ir
from schemac.backends.executorch.bound import BoundOperator, callee
from schemac.context.executorch import ExecuTorchContext
from schemac.emit.cpp_code import function
from schemac.lowering.names import cpp_parameter


def support_for(operators: Iterable[BoundOperator], context: ExecuTorchContext) -> list[str]:
    """Returns the support code that tests dtypes and dim orders, if any kernel of these operators is keyed by them."""
    is_keyed = any(kernel.layouts for operator in operators for kernel in operator.ir.kernels)
    return [context.support_code("layouts")] if is_keyed else []


def chosen_call(operator: BoundOperator, arguments: Callable[[ir.Kernel], str], refusal: str) -> list[str]:
    """Returns the statements that call the first kernel whose key fits the tensors, or else the default kernel.

    `arguments` gives the C++ arguments for a kernel. `refusal` is the macro that fails if there is no default kernel:
    it takes a condition and a message, and does not return.
    """
    lines, last = [], f'{refusal}(false, "{operator.ir.qualified_name} has no kernel for these dtypes and dim orders");'
    for kernel in operator.ir.kernels:
        call = f"return {callee(kernel)}({arguments(kernel)});"
        if kernel.layouts:
            lines.append(function(f"if ({' && '.join(_conditions(operator.ir.schema, kernel)) or 'true'})", [call]))
        else:
            last = call
    return [*lines, last]


def _conditions(schema: ir.Schema, kernel: ir.Kernel) -> Iterable[str]:
    """Yields the C++ conditions under which the tensor arguments fit a kernel's key."""
    layouts = {layout.name: layout for layout in kernel.layouts}
    tensors = [argument for argument in schema.arguments if argument.type.text in ("Tensor", "Tensor?")]
    for argument in tensors:
        name, layout = cpp_parameter(argument.name), layouts.get(argument.name)
        if argument.type != ir.TENSOR:
            yield f"!{name}.has_value()" if layout is None else f"{name}.has_value()"
            name = f"*{name}"
        if layout and argument in schema.outs:
            yield f"::schemac::has_dtype({name}, {layout.dtype})"
        elif layout:
            yield f"::schemac::has_layout({name}, {layout.dtype}, {{{', '.join(map(str, layout.dim_order))}}})"
