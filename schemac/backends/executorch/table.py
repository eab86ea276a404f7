"""The table of kernels, each behind a function that takes its arguments from the runtime's stack."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.backends.executorch.bound import BoundOperator, callee
from schemac.backends.executorch.values import stored, unboxed
from schemac.base.output import File
from schemac.context.executorch import ExecuTorchContext
from schemac.emit.cpp_code import function
from schemac.ir.operator import DEFAULT_KEY

_ON_EXCEPTION = ['ET_LOG(Error, "A kernel threw: %s", error.what());', "context.fail(Error::Internal);"]
# ExecuTorch's CMake compiles the first, and other builds the second.
_SHARD_IDS = ("Everything", "_0")


def table_files(operators: Sequence[BoundOperator], context: ExecuTorchContext) -> Iterator[File]:
    functions: list[str] = []
    rows: list[str] = []
    for operator in operators:
        names: dict[str, str] = {}
        for kernel in [registration.kernel for registration in operator.registrations if registration.kernel]:
            if callee(kernel) not in names:
                names[callee(kernel)] = f"call{len(functions)}_{operator.ir.name.identifier}"
                functions.append(_unboxing(names[callee(kernel)], operator, kernel, context))
            key = f'"{kernel.key}", ' * (kernel.key != DEFAULT_KEY)
            rows.append(f'Kernel("{operator.ir.qualified_name}", {key}{names[callee(kernel)]}),')
    is_manual = context.options.manual_registration
    headers = ["functions" if context.options.aten_mode else "natives", *["manual_header"] * is_manual]
    for shard_id in _SHARD_IDS:
        yield context.render(
            "manual_table" if is_manual else "static_table",
            shard_id=shard_id,
            includes="\n".join([f'#include "{context.path_of(each)}"' for each in headers]),
            support=context.support_code("unboxing"),
            body="\n\n".join([*functions, function("const Kernel kKernels[] =", rows) + ";"] if rows else []),
            registration=_registration(bool(rows), is_manual),
        )


def _registration(has_kernels: bool, is_manual: bool) -> str:
    call = "runtime::register_kernels({kKernels, std::size(kKernels)})" if has_kernels else "Error::Ok"
    if is_manual:
        return function("Error register_all_kernels()", [f"return {call};"])
    return f"[[maybe_unused]] static const Error is_registered = {call};"


def _unboxing(name: str, operator: BoundOperator, kernel: ir.Kernel, context: ExecuTorchContext) -> str:
    """No argument gets a variable, so none can clash with a name used here."""
    schema, aten_mode = operator.ir.schema, context.options.aten_mode
    count = len(schema.arguments)
    arguments = [unboxed(each.type, index, aten_mode) for index, each in enumerate(schema.arguments)]
    target, arguments = callee(kernel), arguments if aten_mode else ["context", *arguments]
    if aten_mode and not operator.ir.is_custom:
        target, arguments = f"::torch::executor::{operator.ir.namespace}::{operator.function}", ["context", *arguments]
    event = f'"native_call_{schema.name.text}"'
    results = range(count - len(schema.outs), count) if schema.outs else [count]
    lines = [
        f"runtime::internal::EventTracerProfileOpScope scope(context.internal_event_tracer(), {event});",
        f"EXECUTORCH_SCOPE_PROF({event});",
        stored(schema, f"{target}({', '.join(arguments)})", aten_mode),
        *[f"log_result(context, *stack[{index}]);" for index in results],
    ]
    if context.options.exception_boundary:
        lines = [f"{function('try', lines)} {function('catch (const std::exception& error)', _ON_EXCEPTION)}"]
    check = function(f"if (!has_values(context, stack, {count + 1}))", ["return;"])
    return function(f"void {name}(KernelRuntimeContext& context, Stack stack)", [check, *lines])
