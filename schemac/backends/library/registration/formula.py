"""Wrappers that give a formula its gradients and its batching rule for vmap."""

from schemac import ir
from schemac.backends.library.formulas import unfused_formula_object
from schemac.backends.library.registration.wrapper import Wrapper, Wrappers, wrapper_name
from schemac.emit.cpp_code import function, names_of, ops_struct, tensor_names
from schemac.lowering.names import cpp_parameter

_BATCHED, _HEADER = "FuncTorchBatched", "schemac/backward.h"


def unfused(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """Returns a wrapper that runs the formula as one PyTorch operator for each step, each with its batching rule."""
    operator = wrappers.operator
    tensors = ", ".join(tensor_names(operator.schema.inputs))
    line = f"return schemac::step_by_step({unfused_formula_object(operator)}, {tensors});"
    return wrappers.define(registration.key, [line], header=_HEADER)


def _unfused_wrapper(operator: ir.Operator) -> str:
    """Returns the C++ name of the operator's unfused wrapper. It is registered for vmap, and autograd calls it too."""
    return f"::{operator.namespace}::{wrapper_name(operator, _BATCHED)}"


def gradient(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """Returns the autograd wrapper of a formula, which runs the fused kernel and records a node for its gradients.

    For forward mode, and for the derivatives of a backward operator, it runs the formula unfused instead, so that
    PyTorch differentiates the steps.
    """
    operator, formula = wrappers.operator, wrappers.operator.formula
    assert formula is not None
    tensors = ", ".join(tensor_names(operator.schema.inputs))
    needs_unfused = f"schemac::have_tangents({tensors})"
    if operator.is_backward:
        needs_unfused += f" || schemac::need_gradients({tensors})"
    onward = wrappers.redispatch("dispatchKeySet & c10::after_ADInplaceOrView_keyset")
    lines = [
        function(f"if ({needs_unfused})", [f"return {_unfused_wrapper(operator)}({', '.join(wrappers.names)});"]),
        f"auto schemac_results = (at::AutoDispatchBelowADInplaceOrView(), {onward});",
        *([_recording(operator, formula, wrappers.library)] if formula.backwards else []),
        "return schemac_results;",
    ]
    return wrappers.define(registration.key, lines, redispatches=True, header=_HEADER)


def _recording(operator: ir.Operator, formula: ir.Formula, library: ir.Library) -> str:
    """Returns the statement that adds a node to autograd's graph if an input needs a gradient.

    The node first offers the backward operator that computes all gradients at once, and then those for single ones.
    """
    tensors = [argument.name for argument in operator.schema.inputs if argument.leaf == "Tensor"]
    calls = {backward.targets: _BackwardCall(backward, tensors, library) for backward in formula.backwards}
    inputs = [
        f"{{{cpp_parameter(name)}, {calls[name,].needs if (name,) in calls else 'std::nullopt'}}}" for name in tensors
    ]
    *singles, fused = calls.values()
    lines = [
        f"schemac_pass.offer({{{offered.targets}}}, [&] {{ return {offered.call}; }});" for offered in (fused, *singles)
    ]
    record = f'schemac::record("{operator.qualified_name}", schemac_results, {{{", ".join(inputs)}}}, '
    condition = f"if (schemac::need_gradients({', '.join(map(cpp_parameter, formula.backwards[-1].targets))}))"
    return function(condition, [function(f"{record}[=](schemac::BackwardPass& schemac_pass)", lines) + ");"])


class _BackwardCall:
    """The C++ with which an autograd node calls one backward operator.

    `call` is the expression, which runs unfused if the operator cannot serve this node. `targets` lists the
    indexes of the tensors whose gradients it computes, and `needs` is a bit mask of the tensors that it reads.
    """

    def __init__(self, backward: ir.Backward, tensors: list[str], library: ir.Library) -> None:
        operator = library.find(backward.operator.text)
        assert operator is not None
        others = [argument.name for argument in operator.schema.inputs[len(backward.grads) :]]
        arguments = [f"schemac_pass.grad({index})" for index in backward.grads]
        arguments += [
            f"schemac_pass.input({tensors.index(name)})" if name in tensors else cpp_parameter(name) for name in others
        ]
        fused = f"{ops_struct(operator)}::call"
        callee = f"(schemac_pass.can_fuse() ? {fused} : {_unfused_wrapper(operator)})"
        self.call = f"{callee}({', '.join(arguments)})"
        self.targets = ", ".join([str(tensors.index(name)) for name in backward.targets])
        self.needs = f"0b{sum(1 << tensors.index(name) for name in others if name in tensors):b}"


def gradient_on_copy(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """Returns the autograd wrapper of a formula's in-place variant.

    The gradient may need the values that are overwritten. So if one is wanted, the wrapper calls the functional variant
    on a copy, and writes the result back.
    """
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
