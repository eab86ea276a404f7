"""The stubs of AOT kernels, and the calls that try them. A stub returns whether it did the work."""

from collections.abc import Iterator

from schemac import ir
from schemac.context import Context
from schemac.inputs import exists
from schemac.ir.aot import AotHook
from schemac.lowering.conventions import Conventions
from schemac.lowering.structured import impl_signature


def has_stub_files(context: Context) -> bool:
    """A tree with neither their templates nor a declaration goes without, as a profile cannot remove an output."""
    output, folder = context.profile.outputs.get("aot_header"), context.tree.templates
    return output is not None and bool(context.aot_hooks or (folder and exists(folder / output.template)))


def hook_of(operator: ir.Operator, key: str, context: Context) -> AotHook | None:
    for hook in context.aot_hooks:
        if hook.key == key and hook.names(operator):
            return hook
    return None


def attempt(hook: AotHook, arguments: str) -> str:
    """A condition that runs the kernel, if it is allowed and there, and holds if that took the call."""
    switch = "!{}.maskUnconditionalNativeAot()" if hook.is_unconditional else "{}.allowNativeAot()"
    stub, device = f"at::native::{_prefix(hook)}_stub", f"c10::DeviceType::{hook.key}"
    parts = [switch.format("at::globalContext()"), f"{stub}.is_device_supported({device})"]
    return " &&\n    ".join([*parts, f"{stub}({device}, {arguments})"])


def stub_declarations(library: ir.Library, conventions: Conventions, context: Context) -> str:
    return "\n".join(
        f"using {prefix}_fn = bool (*)({_parameters(operator, library, conventions)});\n"
        f"DECLARE_DISPATCH({prefix}_fn, {prefix}_stub)"
        for prefix, operator in dict(_stubs(library, context)).items()
    )


def stub_definitions(library: ir.Library, context: Context) -> str:
    stubs = [f"{prefix}_stub" for prefix in dict(_stubs(library, context))]
    return "\n".join([f"DEFINE_DISPATCH({each});\nREGISTER_NO_CPU_DISPATCH({each})" for each in stubs])


def _stubs(library: ir.Library, context: Context) -> Iterator[tuple[str, ir.Operator]]:
    """Devices share an operator's stub."""
    return ((_prefix(hook), each) for hook in context.aot_hooks for each in library.operators if hook.names(each))


def _parameters(operator: ir.Operator, library: ir.Library, conventions: Conventions) -> str:
    group = library.group_of(operator)
    if group and group.is_structured:
        return impl_signature(group, conventions).definition
    signature = conventions.dispatcher.signature(operator)
    return ", ".join(filter(None, [signature.definition, f"{signature.returns}& aot_result"]))


def _prefix(hook: AotHook) -> str:
    return f"{hook.name.replace('.', '_')}_aot"
