"""RegisterBackendSelect.cpp: a factory has no tensor to go by, so its options pick the backend."""

from collections.abc import Sequence

from schemac.backends.registration.aten.lowered import LoweredOperator
from schemac.context import Context
from schemac.lowering.cpp_code import function, ops_struct, tensor_names
from schemac.lowering.includes import include_lines, operator_headers
from schemac.lowering.registrations import Registrations
from schemac.output import File

_ASKED = "c10::DispatchKeySet(c10::computeDispatchKey(dtype, layout, device))"


def backend_select_file(operators: Sequence[LoweredOperator], context: Context) -> File:
    factories = [
        each
        for each in operators
        if each.ir.tensor_options and not context.profile.matches("like", each.ir.name.name)
        if each.ir in context.selection
    ]
    registrations = Registrations("BackendSelect")
    for factory in factories:
        registrations.add(factory.ir, f"&{factory.wrapper}")
    return context.render(
        "backend_select",
        includes=include_lines(operator_headers("operator", [each.root for each in factories], context), context),
        body="\n\n".join([*map(_wrapper, factories), registrations.code()]),
    )


def _wrapper(factory: LoweredOperator) -> str:
    lines = [f"const auto schemac_keys = {_ASKED};"]
    if tensors := ", ".join(tensor_names(factory.ir.schema.arguments)):
        lines = [
            "const auto schemac_keys = c10::impl::computeDispatchKeySet(",
            f"    {_ASKED} | c10::detail::multi_dispatch_key_set({tensors}),",
            "    c10::DispatchKeySet(DispatchKeySet::FULL_AFTER, DispatchKey::BackendSelect));",
        ]
    lines.append(f"return {ops_struct(factory.ir)}::redispatch(schemac_keys, {factory.arguments});")
    return function(factory.wrapper_head, lines)
