"""Wrappers that keep autograd right around an operator that has no derivative."""

from schemac import ir
from schemac.backends.library.registration.wrapper import Wrapper, Wrappers, tensors_in
from schemac.emit.cpp_code import parts_of

_AFTER_INPLACE_OR_VIEW = "dispatchKeySet & c10::after_ADInplaceOrView_keyset"


def track_view(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    return Wrapper(registration.key, "torch::autograd::autogradNotImplementedInplaceOrViewFallback()")


def bump_versions(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    schema = wrappers.operator.schema
    lines = [
        f"schemac::mark_changed({tensors_in(schema.written + schema.outs)});",
        "const at::AutoDispatchBelowADInplaceOrView schemac_below;",
        f"return {wrappers.redispatch(_AFTER_INPLACE_OR_VIEW)};",
    ]
    return wrappers.define(registration.key, lines, redispatches=True)


def refuse_tangents(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    lines = [
        f"schemac::refuse_tangents({wrappers.label}, {tensors_in(wrappers.operator.schema.arguments)});",
        f"return {wrappers.redispatch(_AFTER_INPLACE_OR_VIEW)};",
    ]
    return wrappers.define(registration.key, lines, redispatches=True)


def no_derivative(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    return Wrapper(registration.key, "torch::autograd::autogradNotImplementedFallback()")


def no_derivative_of_writes(wrappers: Wrappers, registration: ir.Registration) -> Wrapper:
    """Like PyTorch's fallback, but it also marks tensors that are written and not returned, or that are nested."""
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
    if fresh := [part for part, result in parts if result.type.holds_tensors and not result.is_mutable]:
        lines.append(
            f"schemac::refuse_backward({wrappers.label}, schemac_sources, schemac::tensors_in({', '.join(fresh)}));"
        )
    lines += ["return schemac_results;"] * bool(schema.returns)
    return wrappers.define(registration.key, lines, redispatches=True, header="schemac/no_derivative.h")
