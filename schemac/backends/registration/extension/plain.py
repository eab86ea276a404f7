"""Wrappers around kernels that are functions."""

from schemac import ir
from schemac.backends.registration.extension.wrapper import Wrapper, Wrappers, holds_tensors, tensors_in
from schemac.ir.operator import COMPOSITE_KEYS
from schemac.lowering.conversions import call_arguments
from schemac.lowering.cpp_code import function

_SEEN_BY_DISPATCHER = ("Tensor", "Tensor?", "Tensor[]", "Tensor?[]")
_RESOLVED_BY_FALLBACK = frozenset({"Tensor", "Tensor?", "Tensor[]"})


def plain_kernel(wrappers: Wrappers, kernel: ir.Kernel) -> Wrapper:
    operator = wrappers.operator
    native = wrappers.conventions.native(operator, kernel).signature(operator)
    callee = f"::{kernel.scope(wrappers.context.cpp_namespace)}::{kernel.name}"
    call = f"return {callee}({call_arguments(wrappers.signature, native)});"
    unseen = _unseen_lines(wrappers, kernel)
    return wrappers.define(kernel.key, [*unseen, *device_lines(wrappers, kernel.key), call], redispatches=bool(unseen))


def _unseen_lines(wrappers: Wrappers, kernel: ir.Kernel) -> list[str]:
    """The dispatcher does not look into nested containers, so it may miss a gradient or a lazy conjugation there."""
    arguments = wrappers.operator.schema.arguments
    unseen = [each for each in arguments if holds_tensors(each.type) and each.type.text not in _SEEN_BY_DISPATCHER]
    if not unseen or kernel.key.startswith(("CompositeImplicit", "Autograd")):
        return []
    lines = [f"schemac::refuse_gradients({wrappers.label}, {tensors_in(unseen)});"]
    if read := [argument for argument in unseen if argument.is_mutable or not argument.alias]:
        resolved = wrappers.redispatch("dispatchKeySet.add(c10::DispatchKey::Conjugate)")
        lines.append(function(f"if (schemac::has_lazy_bits({tensors_in(read)}))", [f"return {resolved};"]))
    return lines


def lazy_bit_kernels(operator: ir.Operator) -> list[Wrapper]:
    """Kernels for conjugate and negative views, for the operators that PyTorch's own fallback gets wrong."""
    schema = operator.schema
    types = {argument.type.text for argument in schema.arguments if holds_tensors(argument.type)}
    if not (schema.written or schema.outs or types - _RESOLVED_BY_FALLBACK):
        return []
    kernel = "torch::CppFunction::makeFromBoxedFunction<&schemac::resolve_lazy_bits>()"
    return [Wrapper(key, kernel) for key in ("Conjugate", "Negative") if key not in operator.keys]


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


def backend_select(wrappers: Wrappers) -> Wrapper | None:
    """Without a tensor to go by, the dispatcher needs to be told the backend."""
    operator = wrappers.operator
    has_tensor = any(each.type == ir.TENSOR for each in operator.schema.arguments)
    if has_tensor or not operator.kernels or operator.keys <= COMPOSITE_KEYS or "BackendSelect" in operator.keys:
        return None
    dtype_and_layout = "dtype, layout" if operator.tensor_options else "std::nullopt, std::nullopt"
    backend = f"c10::computeDispatchKey({dtype_and_layout}, {_device_argument(operator) or 'std::nullopt'})"
    lines = [
        "const c10::DispatchKeySet schemac_after(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);",
        f"const auto schemac_keys = (dispatchKeySet & schemac_after) | c10::DispatchKeySet({backend});",
        f"return {wrappers.redispatch('schemac_keys')};",
    ]
    return wrappers.define("BackendSelect", lines, redispatches=True)


def _device_argument(operator: ir.Operator) -> str | None:
    """A factory runs on the device that it is asked for."""
    schema = operator.schema
    has_device = any(each.name == "device" and each.type.text in ("Device", "Device?") for each in schema.inputs)
    return "device" if has_device and not schema.takes("Tensor") else None
