"""Wrappers that keep autograd right around an operator that has no derivative."""

from collections.abc import Iterator

from schemac.backends.registration.extension.wrapper import Wrapper, Wrappers, holds_tensors, tensors_in
from schemac.lowering.api import has_generated_autograd
from schemac.lowering.cpp_code import parts_of

# Where PyTorch's fallback for operators without a derivative looks for tensors.
_SEEN_BY_FALLBACK = ("Tensor", "Tensor?", "Tensor[]", "Tensor[]?")


def autograd_kernels(wrappers: Wrappers, has_derivative: bool) -> Iterator[Wrapper]:
    schema, refuses = wrappers.operator.schema, has_generated_autograd(wrappers.operator) and not has_derivative
    if refuses:
        types = [each.type for each in schema.arguments + schema.returns if holds_tensors(each.type)]
        if schema.unreturned_writes or any(each.text not in _SEEN_BY_FALLBACK for each in types):
            yield _marking_writes(wrappers)
        else:
            yield Wrapper("Autograd", "torch::autograd::autogradNotImplementedFallback()")
    if wrappers.operator.is_implicit:
        return
    onward = wrappers.redispatch("dispatchKeySet & c10::after_ADInplaceOrView_keyset")
    if schema.returns_view:
        yield Wrapper("ADInplaceOrView", "torch::autograd::autogradNotImplementedInplaceOrViewFallback()")
    elif schema.written or schema.outs:
        lines = [
            f"schemac::mark_changed({tensors_in(schema.written + schema.outs)});",
            "const at::AutoDispatchBelowADInplaceOrView schemac_below;",
            f"return {onward};",
        ]
        yield wrappers.define("ADInplaceOrView", lines, redispatches=True)
    elif refuses and schema.takes("Tensor"):
        # `register_autograd` replaces the Autograd kernel by one that drops tangents. This key comes next.
        refusal = f"schemac::refuse_tangents({wrappers.label}, {tensors_in(schema.arguments)});"
        yield wrappers.define("ADInplaceOrView", [refusal, f"return {onward};"], redispatches=True)


def _marking_writes(wrappers: Wrappers) -> Wrapper:
    schema = wrappers.operator.schema
    written, call = (
        tensors_in(schema.written + schema.outs),
        wrappers.redispatch("dispatchKeySet & c10::after_autograd_keyset"),
    )
    sources = f"schemac::differentiated({wrappers.label}, {tensors_in(schema.arguments)}, {written})"
    keep = f"{wrappers.signature.returns} schemac_results = " if schema.returns else ""
    lines = [
        f"const auto schemac_sources = {sources};",
        f"{keep}(at::AutoDispatchBelowAutograd(), {call});",
        f"schemac::refuse_backward({wrappers.label}, schemac_sources, {written});",
    ]
    parts = zip(parts_of("schemac_results", len(schema.returns)), schema.returns, strict=True)
    if fresh := [part for part, result in parts if holds_tensors(result.type) and not result.is_mutable]:
        lines.append(
            f"schemac::refuse_backward({wrappers.label}, schemac_sources, schemac::tensors_in({', '.join(fresh)}));"
        )
    lines += ["return schemac_results;"] * bool(schema.returns)
    return wrappers.define("Autograd", lines, redispatches=True, header="schemac/no_derivative.h")
