"""NativeFunctions.h, which declares the kernels, and Functions.h, which calls them by their operators' names."""

from collections.abc import Iterable, Sequence

from schemac import ir
from schemac.backends.executorch.bound import BoundOperator
from schemac.backends.executorch.choosing import chosen_call, support_for
from schemac.base.output import File
from schemac.context.executorch import ExecuTorchContext
from schemac.emit.cpp_code import cpp_comment, function, in_namespaces, include, joined, ops_struct
from schemac.lowering.conversions import call_arguments

_RUNTIME_HEADERS = (
    "executorch/runtime/core/error.h",
    "executorch/runtime/core/exec_aten/exec_aten.h",
    "executorch/runtime/kernel/kernel_runtime_context.h",
)


def natives_header(operators: Sequence[BoundOperator], context: ExecuTorchContext) -> File:
    """Returns NativeFunctions.h, which declares the kernels of all the operators."""
    includes = list(map(include, _RUNTIME_HEADERS))
    if context.options.aten_mode:  # other headers declare these kernels, and C++ forbids repeating their defaults
        includes += [include("ATen/NativeFunctions.h"), *_custom_include(context)]
        return context.render("natives", includes="\n".join(includes), body="")
    blocks = [
        block for operator in operators for kernel in operator.ir.kernels for block in _declarations(operator, kernel)
    ]
    return context.render("natives", includes="\n".join(includes), body=in_namespaces(blocks))


def _declarations(operator: BoundOperator, kernel: ir.Kernel) -> Iterable[tuple[str, str]]:
    """Yields a kernel's namespace and declaration twice: without the runtime's context, and with it.

    The runtime calls the form with a context. Kernels may call each other in either form.
    """
    signature = operator.signature
    for parameters in (signature.definition, operator.with_context(signature.definition)):
        yield kernel.scope("at"), f"{signature.returns} {kernel.name}({parameters});"


def functions_header(operators: Sequence[BoundOperator], context: ExecuTorchContext) -> File:
    """Returns Functions.h, which has an inline function for each root operator of the selection."""
    roots = [operator for operator in operators if operator.is_root]
    blocks = [(f"torch::executor::{root.ir.namespace}", _function(root, context)) for root in roots]
    includes = [f'#include "{context.path_of("natives")}"']
    if context.options.aten_mode:
        includes = [include("ATen/Functions.h"), *_custom_include(context)]
    body = "\n\n".join([*support_for(roots, context), in_namespaces(blocks)])
    return context.render("functions", includes="\n".join(includes), body=body)


def _custom_include(context: ExecuTorchContext) -> list[str]:
    """Returns the `#include` of the custom operators' header, if that header is generated."""
    return [] if context.options.custom_ops is None else [f'#include "{context.path_of("custom_natives")}"']


def _function(operator: BoundOperator, context: ExecuTorchContext) -> str:
    """Returns the operator's function in Functions.h. It calls a kernel or, for ATen's own in ATen mode, PyTorch."""
    signature, own = operator.signature, operator.ir
    if not context.options.aten_mode:
        lines = chosen_call(operator, lambda _: joined(operator.context_name, operator.arguments), "ET_CHECK_MSG")
    elif own.is_custom:
        lines = chosen_call(operator, lambda kernel: call_arguments(signature, operator.native(kernel)), "TORCH_CHECK")
    else:
        arguments = call_arguments(signature, operator.aten.dispatcher.signature(own))
        lines = [f"return ::at::{ops_struct(own)}::call({arguments});"]
    head = f"TORCH_API inline {signature.returns} {operator.function}({operator.with_context(signature.declaration)})"
    return f"{cpp_comment(own.qualified_schema)}\n{function(head, lines)}"
