"""Wrappers that give a formula its gradients and its rule for vmap."""

from schemac import ir
from schemac.backends.library.formulas import unfused_formula_object
from schemac.backends.library.registration.wrapper import Wrapper, Wrappers, wrapper_name
from schemac.emit.cpp_code import function, names_of, ops_struct, tensor_names
from schemac.lowering.names import cpp_parameter

_BATCHED, _HEADER = "FuncTorchBatched", "schemac/backward.h"


def unfused(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """Runs the formula as one PyTorch operator for each step, each of which has its own batching rule."""
    operator = wrappers.operator
    tensors = ", ".join(tensor_names(operator.schema.inputs))
    line = f"return schemac::step_by_step({unfused_formula_object(operator)}, {tensors});"
    return wrappers.define(registration.key, [line], header=_HEADER)


def _by_steps(operator: ir.Operator) -> str:
    """The kernel for vmap also serves autograd."""
    return f"::{operator.namespace}::{wrapper_name(operator, _BATCHED)}"


def gradient(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """PyTorch differentiates the formula's own steps for forward mode, and for derivatives of a gradient."""
    operator, formula = wrappers.operator, wrappers.operator.formula
    assert formula is not None
    tensors = ", ".join(tensor_names(operator.schema.inputs))
    test = f"schemac::have_tangents({tensors})" + f" || schemac::need_gradients({tensors})" * operator.is_backward
    onward = wrappers.redispatch("dispatchKeySet & c10::after_ADInplaceOrView_keyset")
    lines = [
        function(f"if ({test})", [f"return {_by_steps(operator)}({', '.join(wrappers.names)});"]),
        f"auto schemac_results = (at::AutoDispatchBelowADInplaceOrView(), {onward});",
        *([_recording(operator, formula, wrappers.library)] if formula.backwards else []),
        "return schemac_results;",
    ]
    return wrappers.define(registration.key, lines, redispatches=True, header=_HEADER)


def _recording(operator: ir.Operator, formula: ir.Formula, library: ir.Library) -> str:
    tensors = [each.name for each in operator.schema.inputs if each.leaf == "Tensor"]
    calls = {
        each.targets: _BackwardCall(each, tensors, len(formula.results) > 1, library) for each in formula.backwards
    }
    inputs = [
        f"{{{cpp_parameter(name)}, {calls[name,].needs if (name,) in calls else 'std::nullopt'}}}" for name in tensors
    ]
    *singles, fused = calls.values()
    lines = [f"schemac_pass.offer({{{each.targets}}}, [&] {{ return {each.call}; }});" for each in (fused, *singles)]
    record = f'schemac::record("{operator.qualified_name}", schemac_results, {{{", ".join(inputs)}}}, '
    condition = f"if (schemac::need_gradients({', '.join(map(cpp_parameter, formula.backwards[-1].targets))}))"
    return function(condition, [function(f"{record}[=](schemac::BackwardPass& schemac_pass)", lines) + ");"])


class _BackwardCall:
    def __init__(
        self, backward: ir.Backward, tensors: list[str], has_several_results: bool, library: ir.Library
    ) -> None:
        operator = library.find(backward.operator.text)
        assert operator is not None
        others = [each.name for each in operator.schema.inputs[len(backward.grads) :]]
        arguments = [f"schemac_pass.grad({index})" for index in backward.grads]
        arguments += [
            f"schemac_pass.input({tensors.index(name)})" if name in tensors else cpp_parameter(name) for name in others
        ]
        fused = f"{ops_struct(operator)}::call"
        callee = f"(schemac_pass.is_whole() ? {fused} : {_by_steps(operator)})" if has_several_results else fused
        self.call = f"{callee}({', '.join(arguments)})"
        self.targets = ", ".join([str(tensors.index(name)) for name in backward.targets])
        self.needs = f"0b{sum(1 << tensors.index(name) for name in others if name in tensors):b}"


def gradient_on_copy(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """The gradient may need the values that are overwritten, so it is taken from a copy."""
    schema = wrappers.operator.schema
    tensors, (target,) = ", ".join(tensor_names(schema.inputs)), names_of(schema.written)
    copies = [f"{name}.clone()" if name == target else name for name in wrappers.names]
    result = f"{ops_struct(wrappers.group.functional)}::call({', '.join(copies)})"
    steps = [f"schemac::Write{{{wrappers.label}, false, true}}({target}, {result});", f"return {target};"]
    lines = [
        function(f"if (schemac::need_gradients({tensors}) || schemac::have_tangents({tensors}))", steps),
        "const at::AutoDispatchBelowAutograd schemac_below;",
        f"return {wrappers.redispatch('dispatchKeySet & c10::after_autograd_keyset')};",
    ]
    return wrappers.define(registration.key, lines, redispatches=True, header=_HEADER)
