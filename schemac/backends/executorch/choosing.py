"""Calls that bypass the runtime, and so must pick among an operator's kernels themselves."""

from collections.abc import Callable, Iterable

from schemac import ir
from schemac.backends.executorch.bound import BoundOperator, callee
from schemac.context.executorch import ExecuTorchContext
from schemac.emit.cpp_code import function
from schemac.lowering.names import cpp_parameter


def support_for(operators: Iterable[BoundOperator], context: ExecuTorchContext) -> list[str]:
    is_keyed = any(kernel.layouts for each in operators for kernel in each.ir.kernels)
    return [context.support_code("layouts")] if is_keyed else []


def chosen_call(operator: BoundOperator, arguments: Callable[[ir.Kernel], str], refusal: str) -> list[str]:
    """`refusal` is a macro that takes a condition and a message, and does not return."""
    lines, last = [], f'{refusal}(false, "{operator.ir.qualified_name} has no kernel for these dtypes and dim orders");'
    for kernel in operator.ir.kernels:
        call = f"return {callee(kernel)}({arguments(kernel)});"
        if kernel.layouts:
            lines.append(function(f"if ({' && '.join(_conditions(operator.ir.schema, kernel)) or 'true'})", [call]))
        else:
            last = call
    return [*lines, last]


def _conditions(schema: ir.Schema, kernel: ir.Kernel) -> Iterable[str]:
    layouts = {each.name: each for each in kernel.layouts}
    for argument in [each for each in schema.arguments if each.type.text in ("Tensor", "Tensor?")]:
        name, layout = cpp_parameter(argument.name), layouts.get(argument.name)
        if argument.type != ir.TENSOR:
            yield f"{'!' * (layout is None)}{name}.has_value()"
            name = f"*{name}"
        if layout and argument in schema.outs:
            yield f"::schemac::has_dtype({name}, {layout.dtype})"
        elif layout:
            yield f"::schemac::has_layout({name}, {layout.dtype}, {{{', '.join(map(str, layout.dim_order))}}})"
