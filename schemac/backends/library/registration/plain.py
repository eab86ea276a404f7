"""Wrappers around kernels that are functions."""

from schemac import ir
from schemac.backends.library.registration.wrapper import Wrapper, Wrappers, tensors_in
from schemac.emit.cpp_code import function
from schemac.lowering.conversions import call_arguments

_SEEN_BY_DISPATCHER = ("Tensor", "Tensor?", "Tensor[]", "Tensor?[]")


def call_kernel(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    operator, kernel = wrappers.operator, registration.kernel
    assert kernel is not None
    native = wrappers.conventions.native(operator, kernel).signature(operator)
    callee = f"::{kernel.scope(wrappers.context.cpp_namespace)}::{kernel.name}"
    call = f"return {callee}({call_arguments(wrappers.signature, native)});"
    unseen = _unseen_lines(wrappers, kernel)
    return wrappers.define(kernel.key, [*unseen, *device_lines(wrappers, kernel.key), call], redispatches=bool(unseen))


def _unseen_lines(wrappers: Wrappers, kernel: ir.Kernel) -> list[str]:
    """The dispatcher does not look into nested containers, so it may miss a gradient or a lazy conjugation there."""
    arguments = wrappers.operator.schema.arguments
    unseen = [each for each in arguments if each.type.holds_tensors and each.type.text not in _SEEN_BY_DISPATCHER]
    if not unseen or kernel.key.startswith(("CompositeImplicit", "Autograd")):
        return []
    lines = [f"schemac::refuse_gradients({wrappers.label}, {tensors_in(unseen)});"]
    if read := [argument for argument in unseen if argument.is_mutable or not argument.alias]:
        resolved = wrappers.redispatch("dispatchKeySet.add(c10::DispatchKey::Conjugate)")
        lines.append(function(f"if (schemac::has_lazy_bits({tensors_in(read)}))", [f"return {resolved};"]))
    return lines


def resolve_lazy_bits(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    return Wrapper(registration.key, "torch::CppFunction::makeFromBoxedFunction<&schemac::resolve_lazy_bits>()")


def device_lines(wrappers: Wrappers, key: str) -> list[str]:
    """A CPU kernel gets only CPU tensors, and a composite one leaves all this to the operators that it calls."""
    operator = wrappers.operator
    if key.endswith("CPU") or key.startswith(("Composite", "Auto", "BackendSelect", "Functionalize")):
        return []
    tensors, lines = tensors_in(operator.schema.arguments), []
    if operator.device_check == "ExactSame" and operator.schema.takes("Tensor"):
        lines.append(f"schemac::check_one_device({wrappers.label}, {tensors});")
    if operator.device_guard:
        device = _device_argument(operator) or f"schemac::first_device({tensors})"
        lines.append(f"const c10::OptionalDeviceGuard schemac_guard({device});")
    return lines


def select_backend(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """Without a tensor to go by, the dispatcher needs to be told the backend."""
    operator = wrappers.operator
    dtype_and_layout = "dtype, layout" if operator.tensor_options else "std::nullopt, std::nullopt"
    backend = f"c10::computeDispatchKey({dtype_and_layout}, {_device_argument(operator) or 'std::nullopt'})"
    lines = [
        "const c10::DispatchKeySet schemac_after(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);",
        f"const auto schemac_keys = (dispatchKeySet & schemac_after) | c10::DispatchKeySet({backend});",
        f"return {wrappers.redispatch('schemac_keys')};",
    ]
    return wrappers.define(registration.key, lines, redispatches=True)


def _device_argument(operator: ir.Operator) -> str | None:
    """A factory runs on the device that it is asked for."""
    schema = operator.schema
    has_device = any(each.name == "device" and each.type.text in ("Device", "Device?") for each in schema.inputs)
    return "device" if has_device and not schema.takes("Tensor") else None
