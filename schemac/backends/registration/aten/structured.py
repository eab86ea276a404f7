"""Structured kernels: one function runs `meta` and `impl`, and each variant's wrapper gives it its outputs."""

from schemac import ir
from schemac.backends.registration.aten.lowered import LoweredOperator
from schemac.backends.registration.aten.plain import device_check
from schemac.context import Context
from schemac.ir.operator import EXPLICIT_NON_FUNCTIONAL
from schemac.lowering.aot import attempt, hook_of
from schemac.lowering.conventions import Conventions
from schemac.lowering.cpp_code import function, joined, names_of, ops_struct, returning
from schemac.lowering.structured import impl_inputs, meta_call, meta_class_name
from schemac.profiles import Device


def serves(group: ir.Group, operator: ir.Operator, key: str) -> bool:
    """Whether the kernel of a registered key is made from the group's `meta`, and is no function of the operator's."""
    return group.is_structured and all(each.is_structured for each in operator.kernels if each.key == key)


def device_support(key: str, device: Device) -> str:
    empty, empty_strided = device.empty
    options = "options.device(kMeta)" if key == "Meta" else "options"
    allocate = function(
        "static Tensor allocate(IntArrayRef sizes, IntArrayRef strides, TensorOptions options)",
        [f"return strides.empty() ? {empty}(sizes, {options}) : {empty_strided}(sizes, strides, {options});"],
    )
    guard = f"using Guard = {device.guard};" if device.guard else "struct Guard {};"
    return function("struct DeviceSupport", [guard, allocate]) + ";"


def runner(group: ir.Group, key: str, conventions: Conventions, context: Context) -> str:
    signature, count = conventions.dispatcher.signature(group.functional), len(group.lead.schema.outs)
    outputs = [f"schemac_outputs[{index}]" for index in range(count)]
    kernel = next((each for each in group.lead.kernels if each.key == key and each.is_structured), None)
    base, work = f"::{context.cpp_namespace}::meta::{meta_class_name(group)}", []
    if kernel:
        base = f"::{kernel.scope(context.cpp_namespace)}::structured_{kernel.name}"
        arguments = ", ".join(impl_inputs(signature, group, conventions) + outputs)
        work = [f"schemac_op.impl({arguments});"]
        if hook := hook_of(group.functional, key, context):
            work.insert(0, function(f"if ({attempt(hook, arguments)})", ["return;"]))
    elif key == EXPLICIT_NON_FUNCTIONAL:
        work = [f"{ops_struct(group.lead)}::call({', '.join(_out_inputs(group) + outputs)});"]
    keep = "auto schemac_values = " if any("schemac_values." in line for line in work) else ""
    construct = f"schemac::Structured<{base}, {count}> schemac_op(schemac_outputs);"
    lines = [construct, keep + meta_call(signature, group, conventions), *work]
    parameters = joined(f"schemac::Outputs<{count}>& schemac_outputs", signature.definition)
    return function(f"C10_NOINLINE void {_runner_name(group)}({parameters})", lines)


def _out_inputs(group: ir.Group) -> list[str]:
    """A backend's out kernel gets an argument as `meta` has normalized it, such as a `dim` that is not negative."""
    normalized = {(each.name, each.type) for line in group.lead.precomputed for each in line.values}
    inputs = group.lead.schema.inputs
    pairs = zip(inputs, names_of(inputs), strict=True)
    return [f"schemac_values.{name}" if (each.name, each.type) in normalized else name for each, name in pairs]


def wrapper(operator: LoweredOperator, group: ir.Group, device: Device) -> str:
    schema, count = operator.ir.schema, len(group.lead.schema.outs)
    run = f"{_runner_name(group)}({', '.join(['schemac_outputs', *names_of(schema.inputs)])});"
    lines = device_check(operator.ir) if device.is_guarded else []
    if given := names_of(schema.outs or schema.written):
        form = "schemac::Form::Out" if schema.outs else "schemac::Form::InPlace"
        lines += [
            f"schemac::Outputs<{count}> schemac_outputs({form}, {', '.join(given)});",
            run,
            "schemac_outputs.copy_back();",
        ]
        lines += returning(given)
    else:
        lines += [
            f"schemac::Outputs<{count}> schemac_outputs;",
            run,
            *returning([f"schemac_outputs.take({each})" for each in range(count)]),
        ]
    return function(f"C10_NOINLINE {operator.wrapper_head}", lines)


def _runner_name(group: ir.Group) -> str:
    return f"schemac_run_{group.functional.name.identifier}"
