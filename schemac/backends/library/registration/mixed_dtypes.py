"""The detours that an elementwise kernel takes when its fused loop would round an input.

A call takes one of three routes, which schemac/mixed_dtypes.h picks from the dtypes: the fused loop, the Float loop on
converted inputs, or the unfused formula.
"""

from schemac import ir
from schemac.backends.library.formulas import unfused_formula_object
from schemac.backends.library.registration.variants import through_functional
from schemac.backends.library.registration.wrapper import Wrappers, tensors_in
from schemac.emit.cpp_code import function, parts_of, returning, tensor_names
from schemac.formulas.integers import has_integers_of_its_own


def detours(wrappers: Wrappers, group: ir.Group, key: str) -> list[str]:
    """Returns the first lines of a wrapper, which take another route and return if the fused loop would be wrong."""
    ufunc = wrappers.library.ufunc_of(group) if group.has_generated_meta else None
    route = ufunc and _route(ufunc, key)
    if not route:
        return []
    functional = group.functional
    if wrappers.operator is functional:
        lines = [f"const auto schemac_route = {route};", *_functional_detours(wrappers, group)]
    else:
        lines = [function(f"if ({route} != schemac::Route::Fused)", through_functional(wrappers))]
    if functional.formula and has_integers_of_its_own(functional, functional.formula):
        return lines
    return [function(f"if (schemac::are_mixed({', '.join(tensor_names(functional.schema.inputs))}))", lines)]


def empty_results(group: ir.Group) -> list[str]:
    """Returns the C++ expressions that allocate the results of an elementwise operator."""
    schema, is_formula = group.functional.schema, "true" if group.functional.formula else "false"
    return [f"schemac::empty_ufunc_result({tensors_in(schema.inputs)}, {is_formula})"] * len(schema.returns)


def _route(ufunc: ir.Ufunc, key: str) -> str | None:
    """Returns the C++ expression that picks the route of a call, or None if the fused loop is the only one."""
    functional = ufunc.group.functional
    loops = {loop.dtype: (loop.scalar, loop.vector) for loop in ufunc.loops}
    if functional.formula:
        tensors, has_float_loop = tensor_names(ufunc.tensors), "true" if "Float" in loops else "false"
        return f"schemac::route_of({unfused_formula_object(functional)}, {has_float_loop}, {', '.join(tensors)})"
    widened = [dtype for dtype in ("Half", "BFloat16") if dtype in loops and loops[dtype] == loops.get("Float")]
    if key != "CPU" or len(ufunc.tensors) < 2 or not widened:  # a CUDA functor gets a 0-d CPU tensor unrounded
        return None
    dtypes = ", ".join([f"at::k{dtype}" for dtype in widened])
    return f"schemac::route_of_ufunc({tensors_in(ufunc.tensors)}, {{{dtypes}}})"


def _functional_detours(wrappers: Wrappers, group: ir.Group) -> list[str]:
    """Returns the functional variant's `if` statement for each route other than the fused loop."""
    operator = wrappers.operator
    tensors = tensor_names(operator.schema.inputs)
    widened = [f"{name}.to(at::kFloat)" if name in tensors else name for name in wrappers.names]
    calls = {"InFloat": f"{wrappers.struct}::call({', '.join(widened)})"}
    if operator.formula:
        calls["Unfused"] = f"schemac::step_by_step({unfused_formula_object(operator)}, {', '.join(tensors)})"
    empties = empty_results(group)
    stored = returning(list(map("{}.copy_({})".format, empties, parts_of("schemac_results", len(empties)))))
    return [
        function(f"if (schemac_route == schemac::Route::{route})", [f"const auto schemac_results = {call};", *stored])
        for route, call in calls.items()
    ]
