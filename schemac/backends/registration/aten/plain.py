"""Wrappers around kernels that are functions."""

from schemac import ir
from schemac.backends.registration.aten.lowered import LoweredOperator
from schemac.context import Context
from schemac.lowering.aot import attempt, hook_of
from schemac.lowering.conversions import call_arguments
from schemac.lowering.cpp_code import function, names_of, parts_of, returning, tensor_names
from schemac.lowering.names import cpp_parameter
from schemac.lowering.variants import functional_arguments, result_targets, returned_values


def wrapper(operator: LoweredOperator, key: str, device_name: str, context: Context) -> str:
    kernel = next((each for each in operator.ir.kernels if each.key == key), None)
    if kernel is None:
        return _in_place_on_meta(operator)
    native = operator.conventions.native(operator.ir, kernel).signature(operator.ir)
    callee = f"::{kernel.scope(context.cpp_namespace)}::{kernel.name}"
    lines = [f"return {callee}({call_arguments(operator.signature, native)});"]
    if (hook := hook_of(operator.ir, key, context)) and not hook.is_structured:
        arguments = ", ".join(filter(None, [operator.arguments, "schemac_result"]))
        head = f"if ({operator.signature.returns} schemac_result;\n    {attempt(hook, arguments)})"
        lines.insert(0, function(head, ["return schemac_result;"]))
    if context.profile.devices[device_name].is_guarded:
        lines[:0] = [*device_check(operator.ir), *_device_guard(operator.ir, device_name, context)]
    return function(operator.wrapper_head, lines)


def copies_functional(operator: ir.Operator, key: str) -> bool:
    return any(each.copies_functional for each in operator.kernels if each.key == key)


def copying_wrapper(operator: LoweredOperator) -> str:
    assert operator.group is not None
    schema, functional = operator.ir.schema, operator.group.functional
    arguments = functional_arguments(operator.ir, functional, {})
    lines = [f"const auto schemac_results = at::wrapper_{functional.name.identifier}({arguments});"]
    results = parts_of("schemac_results", len(functional.schema.returns))
    for target, result in zip(result_targets(schema), results, strict=True):
        if target is not None:
            may_resize = str(target in schema.outs).lower()
            lines.append(f"schemac::copy_result({result}, {cpp_parameter(target.name)}, {may_resize});")
    return function(operator.wrapper_head, lines + returning(returned_values(schema, results)))


def _in_place_on_meta(operator: LoweredOperator) -> str:
    """Nothing is there to write to."""
    target = names_of(operator.ir.schema.written)[0]
    message = '"Cannot inplace into non-meta tensor with meta tensor argument"'
    lines = [f"TORCH_CHECK_NOT_IMPLEMENTED({target}.is_meta(), {message});", f"return {target};"]
    return function(operator.wrapper_head, lines)


def device_check(operator: ir.Operator) -> list[str]:
    """Keyword-only inputs may be anywhere."""
    tensors = [each for each in operator.schema.outs + operator.schema.positional if each.leaf == "Tensor"]
    can_differ = len(tensors) > 1 or any(isinstance(each.type, ir.ListType) for each in tensors)
    if operator.device_check == "NoCheck" or not can_differ:
        return []
    checks = "".join([f'.with({name}, "{name}")' for name in names_of(tensors)])
    return [f'schemac::SameDevice("{operator.qualified_name}"){checks};']


def _device_guard(operator: ir.Operator, device_name: str, context: Context) -> list[str]:
    if not operator.device_guard:
        return []
    if operator.tensor_options:
        start = [f"at::globalContext().lazyInitDevice(c10::DeviceType::{device_name});"]
        is_lazy = context.profile.devices[device_name].is_lazy
        return [*start * is_lazy, "const c10::DeviceGuard schemac_guard(c10::device_or_default(device));"]
    schema = operator.schema
    tensors = tensor_names(filter(None, (schema.self_argument, *schema.outs, *schema.positional)))
    return [f"const c10::OptionalDeviceGuard schemac_guard(at::device_of({name}));" for name in tensors[:1]]
