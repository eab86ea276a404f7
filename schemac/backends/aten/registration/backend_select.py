"""RegisterBackendSelect.cpp: the kernels that pick a factory's backend.

A factory may have no tensor to dispatch on, so its dtype, layout and device give the dispatch key.
"""

from collections.abc import Sequence

from schemac import ir
from schemac.backends.aten.includes import include_lines, operator_headers
from schemac.backends.aten.kernel_table import KernelTable
from schemac.backends.aten.registration.lowered import LoweredOperator
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, ops_struct, tensor_names

_KEYS_OF_OPTIONS = "c10::DispatchKeySet(c10::computeDispatchKey(dtype, layout, device))"


def backend_select_file(operators: Sequence[LoweredOperator], library: ir.Library, context: AtenContext) -> File:
    selecting = {row.operator.name.text for row in library.registrations if row.strategy is ir.Strategy.SELECT_BACKEND}
    factories = [
        operator for operator in operators if operator.ir.name.text in selecting and operator.ir in library.selection
    ]
    registrations = KernelTable("BackendSelect")
    for factory in factories:
        registrations.add(factory.ir, f"&{factory.wrapper}")
    return context.render(
        "backend_select",
        includes=include_lines(operator_headers("operator", [factory.root for factory in factories], context), context),
        body="\n\n".join([*map(_wrapper, factories), registrations.code(context)]),
    )


def _wrapper(factory: LoweredOperator) -> str:
    """Returns a kernel that computes the dispatch keys from the options and any tensors, and redispatches."""
    lines = [f"const auto schemac_keys = {_KEYS_OF_OPTIONS};"]
    if tensors := ", ".join(tensor_names(factory.ir.schema.arguments)):
        lines = [
            "const auto schemac_keys = c10::impl::computeDispatchKeySet(",
            f"    {_KEYS_OF_OPTIONS} | c10::detail::multi_dispatch_key_set({tensors}),",
            "    c10::DispatchKeySet(DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect));",
        ]
    lines.append(f"return {ops_struct(factory.ir)}::redispatch(schemac_keys, {factory.arguments});")
    return function(factory.wrapper_head, lines)
