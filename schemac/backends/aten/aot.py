"""The dispatch stubs of kernels that PyTorch compiles ahead of time (AOT), and the calls that try them.

A wrapper calls the stub before the operator's usual kernel. The stub returns whether it handled the call.
"""

from collections.abc import Iterator

from schemac import ir
from schemac.base.inputs import exists
from schemac.context.aten import AtenContext
from schemac.ir.aot import AotHook
from schemac.lowering.conventions import Conventions
from schemac.lowering.structured import impl_signature


def has_stub_files(library: ir.Library, context: AtenContext) -> bool:
    """Whether to write the stubs' header and source. Only some releases and trees have the templates for them."""
    kind, folder = context.profile.outputs.get("aot_header"), context.tree.templates
    return kind is not None and bool(library.aot_hooks or (folder and exists(folder / kind.template)))


def hook_of(operator: ir.Operator, key: str, library: ir.Library) -> AotHook | None:
    """Returns the AOT kernel that is declared for an operator under a dispatch key, if there is one."""
    for hook in library.aot_hooks:
        if hook.key == key and hook.names(operator):
            return hook
    return None


def attempt(hook: AotHook, arguments: str) -> str:
    """Returns a C++ condition that runs an AOT kernel, and is true if the kernel handled the call.

    The kernel runs only if it is switched on and its stub has an implementation for the device.
    """
    switch = "!{}.maskUnconditionalNativeAot()" if hook.is_unconditional else "{}.allowNativeAot()"
    stub, device = f"at::native::{_prefix(hook)}_stub", f"c10::DeviceType::{hook.key}"
    parts = [switch.format("at::globalContext()"), f"{stub}.is_device_supported({device})"]
    return " &&\n    ".join([*parts, f"{stub}({device}, {arguments})"])


def stub_declarations(library: ir.Library, context: AtenContext) -> str:
    return "\n".join(
        f"using {prefix}_fn = bool (*)({_parameters(operator, library, context.conventions)});\n"
        f"DECLARE_DISPATCH({prefix}_fn, {prefix}_stub)"
        for prefix, operator in dict(_stubs(library)).items()
    )


def stub_definitions(library: ir.Library) -> str:
    stubs = [f"{prefix}_stub" for prefix in dict(_stubs(library))]
    return "\n".join([f"DEFINE_DISPATCH({stub});\nREGISTER_NO_CPU_DISPATCH({stub})" for stub in stubs])


def _stubs(library: ir.Library) -> Iterator[tuple[str, ir.Operator]]:
    """Yields the name prefix and the operator of each hook's stub. Devices share a stub, so a pair may repeat."""
    for hook in library.aot_hooks:
        yield from ((_prefix(hook), operator) for operator in library.operators if hook.names(operator))


def _parameters(operator: ir.Operator, library: ir.Library, conventions: Conventions) -> str:
    """Returns a stub's parameters: those of a structured `impl`, or else the operator's and one for the result."""
    group = library.group_of(operator)
    if group and group.is_structured:
        return impl_signature(group, conventions).definition
    signature = conventions.dispatcher.signature(operator)
    return ", ".join(filter(None, [signature.definition, f"{signature.returns}& aot_result"]))


def _prefix(hook: AotHook) -> str:
    return f"{hook.name.replace('.', '_')}_aot"
