"""Generates the table of kernels, each behind a function that unboxes its arguments from the runtime's stack."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.backends.executorch.bound import BoundOperator, callee
from schemac.backends.executorch.values import stored, unboxed
from schemac.base.output import File
from schemac.context.executorch import ExecuTorchContext
from schemac.emit.cpp_code import function
from schemac.ir.operator import DEFAULT_KEY

_ON_EXCEPTION = ['ET_LOG(Error, "A kernel threw: %s", error.what());', "context.fail(Error::Internal);"]
# The table is written under two names. ExecuTorch's CMake build compiles the first, and other builds the second.
_SHARD_IDS = ("Everything", "_0")


def _functions_and_rows(operators: Sequence[BoundOperator], context: ExecuTorchContext) -> tuple[list[str], list[str]]:
    """Returns an unboxing function for each distinct kernel of an operator, and a table row for each registration."""
    functions: list[str] = []
    rows: list[str] = []
    for operator in operators:
        names: dict[str, str] = {}
        for kernel in [registration.kernel for registration in operator.registrations if registration.kernel]:
            if callee(kernel) not in names:
                names[callee(kernel)] = f"call{len(functions)}_{operator.ir.name.identifier}"
                functions.append(_unboxing(names[callee(kernel)], operator, kernel, context))
            key = "" if kernel.key == DEFAULT_KEY else f'"{kernel.key}", '
            rows.append(f'Kernel("{operator.ir.qualified_name}", {key}{names[callee(kernel)]}),')
    return functions, rows


def table_files(operators: Sequence[BoundOperator], context: ExecuTorchContext) -> Iterator[File]:
    """Yields the source that registers the kernels with the runtime, once under each of its names."""
    functions, rows = _functions_and_rows(operators, context)
    is_manual = context.options.manual_registration
    headers = ["functions" if context.options.aten_mode else "natives"]
    if is_manual:
        headers.append("manual_header")
    for shard_id in _SHARD_IDS:
        yield context.render(
            "manual_table" if is_manual else "static_table",
            shard_id=shard_id,
            includes="\n".join([f'#include "{context.path_of(header)}"' for header in headers]),
            support=context.support_code("unboxing"),
            body="\n\n".join([*functions, function("const Kernel kKernels[] =", rows) + ";"] if rows else []),
            registration=_registration(bool(rows), is_manual),
        )


def _registration(has_kernels: bool, is_manual: bool) -> str:
    """Returns the C++ that registers the table: `register_all_kernels` if that is manual, else a static initializer."""
    call = "runtime::register_kernels({kKernels, std::size(kKernels)})" if has_kernels else "Error::Ok"
    if is_manual:
        return function("Error register_all_kernels()", [f"return {call};"])
    return f"[[maybe_unused]] static const Error is_registered = {call};"


def _unboxing(name: str, operator: BoundOperator, kernel: ir.Kernel, context: ExecuTorchContext) -> str:
    """Returns the function that takes a kernel's arguments from the stack, calls it and stores its results.

    No argument gets a C++ variable, so none can clash with a name that the function uses.
    """
    schema, aten_mode = operator.ir.schema, context.options.aten_mode
    count = len(schema.arguments)
    arguments = [unboxed(argument.type, index, aten_mode) for index, argument in enumerate(schema.arguments)]
    calls_pytorch = aten_mode and not operator.ir.is_custom  # through its function in Functions.h
    target = f"::torch::executor::{operator.ir.namespace}::{operator.function}" if calls_pytorch else callee(kernel)
    if calls_pytorch or not aten_mode:
        arguments.insert(0, "context")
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
