"""Wrappers that run a structured kernel's `meta` and `impl` as one variant of its group."""

from schemac import ir
from schemac.backends.registration.extension.plain import device_lines
from schemac.backends.registration.extension.variants import through_functional
from schemac.backends.registration.extension.wrapper import Wrapper, Wrappers, tensors_in
from schemac.lowering.cpp_code import function, parts_of, returning, tensor_names
from schemac.lowering.names import cpp_parameter
from schemac.lowering.structured import impl_inputs, meta_call, meta_class_name
from schemac.templates import indented


def structured_kernel(wrappers: Wrappers, group: ir.Group, kernel: ir.Kernel) -> Wrapper:
    count = len(group.functional.schema.returns)
    targets = ", ".join(f"op_.target({index})" for index in range(count))
    class_name = f"::{kernel.scope(wrappers.context.cpp_namespace)}::structured_{kernel.name}"
    # A TensorIterator checks devices itself, and lets a 0-d CPU tensor through.
    lines = [] if group.lead.structured_inherits else device_lines(wrappers, kernel.key)
    lines += _in_float(wrappers, group)
    lines += _construct(wrappers, group, f"schemac::Structured<{class_name}, {count}> op_")
    keep = "const auto values_ = " * bool(group.lead.precomputed)
    lines.append(keep + meta_call(wrappers.signature, group, wrappers.conventions))
    lines.append(f"op_.impl({', '.join([*impl_inputs(wrappers.signature, group, wrappers.conventions), targets])});")
    finished = [f"op_.take({index})" for index in range(count)]
    if written := _written(wrappers.operator):
        lines += [f"{each};" for each in finished]
        finished = written[: len(wrappers.operator.schema.returns)]
    return wrappers.define(kernel.key, [*lines, *returning(finished)])


def _in_float(wrappers: Wrappers, group: ir.Group) -> list[str]:
    """The loops take one dtype, so a formula with an input that needs more digits runs on float copies."""
    tensors = tensor_names(wrappers.operator.schema.inputs)
    if not group.functional.formula or len(tensors) < 2:
        return []
    if wrappers.operator is group.functional:
        widened = [f"{name}.to(at::kFloat)" if name in tensors else name for name in wrappers.names]
        empties = _empty_results(group)
        narrowed = map("{}.copy_({})".format, empties, parts_of("results_", len(empties)))
        lines = [f"const auto results_ = {wrappers.struct}::call({', '.join(widened)});", *returning(list(narrowed))]
    else:
        lines = through_functional(wrappers, group)
    return [function(f"if (schemac::would_round_an_input({', '.join(tensors)}))", lines)]


def meta_kernel(wrappers: Wrappers, group: ir.Group) -> Wrapper:
    """For the functional variant. The others are made from it."""
    if group.has_generated_meta:
        return wrappers.define("Meta", [*_unused_scalars(wrappers), *returning(_empty_results(group))])
    count = len(group.functional.schema.returns)
    lines = [
        f"schemac::Structured<meta::{meta_class_name(group)}, {count}> op_({wrappers.label});",
        meta_call(wrappers.signature, group, wrappers.conventions),
        *returning([f"op_.target({index})" for index in range(count)]),
    ]
    body, signature = indented("\n".join(lines)), wrappers.signature
    run = f"const auto run_ = []({signature.definition}) -> {signature.returns} {{\n{body}\n}};"
    return wrappers.define("Meta", [run, f"return schemac::with_any_shapes({', '.join(['run_', *wrappers.names])});"])


def _empty_results(group: ir.Group) -> list[str]:
    schema, is_formula = group.functional.schema, str(bool(group.functional.formula)).lower()
    return [f"schemac::empty_ufunc_result({tensors_in(schema.inputs)}, {is_formula})"] * len(schema.returns)


def _unused_scalars(wrappers: Wrappers) -> list[str]:
    return [f"(void){cpp_parameter(each.name)};" for each in wrappers.operator.schema.inputs if each.leaf != "Tensor"]


def _written(operator: ir.Operator) -> list[str]:
    return [cpp_parameter(each.name) for each in operator.schema.outs or operator.schema.written]


def _construct(wrappers: Wrappers, group: ir.Group, variable: str) -> list[str]:
    schema, label = wrappers.operator.schema, wrappers.label
    inputs = tensors_in(schema.inputs)
    if written := _written(wrappers.operator):
        given = f"{label}, schemac::Form::{'Out' if schema.outs else 'InPlace'}, {{{', '.join(written)}}}"
        if group.has_generated_meta:
            return [f"{variable}({given});"]
        return [f"const auto inputs_ = {inputs};", f"{variable}({given}, inputs_);"]
    if not group.has_generated_meta:
        return [f"{variable}({label});"]
    tensors = ", ".join(cpp_parameter(each.name) for each in schema.inputs if each.leaf == "Tensor")
    return [
        f"const bool is_usual_ = schemac::are_alike_and_contiguous({tensors});",
        f"{variable}({label}, is_usual_ ? schemac::Form::Functional : schemac::Form::Out,",
        f"    {{{', '.join([f'is_usual_ ? at::Tensor() : {each}' for each in _empty_results(group)])}}});",
    ]
