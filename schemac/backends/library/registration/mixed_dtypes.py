"""The detour that a ufunc takes when its loop would round an input. schemac/mixed_dtypes.h decides when it is due."""

from schemac import ir
from schemac.backends.library.registration.variants import through_functional
from schemac.backends.library.registration.wrapper import Wrappers, tensors_in
from schemac.emit.cpp_code import function, tensor_names


def detour(wrappers: Wrappers, group: ir.Group, key: str) -> list[str]:
    """Returns the first lines of a wrapper, which compute in float and return if the loop would round an input."""
    ufunc = wrappers.library.ufunc_of(group) if group.has_generated_meta else None
    dtypes = _dtypes_like_float(ufunc) if ufunc else []
    if key != "CPU" or not ufunc or len(ufunc.tensors) < 2 or not dtypes:  # CUDA gets a 0-d CPU tensor unrounded
        return []
    tensors = tensor_names(ufunc.tensors)
    if wrappers.operator is group.functional:
        widened = [f"{name}.to(at::kFloat)" if name in tensors else name for name in wrappers.names]
        lines = [f"return {empty_result(group)}.copy_({wrappers.struct}::call({', '.join(widened)}));"]
    else:
        lines = through_functional(wrappers)
    is_due = f"schemac::needs_float({tensors_in(ufunc.tensors)}, {{{', '.join(dtypes)}}})"
    return [function(f"if (schemac::are_mixed({', '.join(tensors)}) && {is_due})", lines)]


def empty_result(group: ir.Group) -> str:
    """Returns the C++ expression that allocates the result of a ufunc."""
    return f"schemac::empty_ufunc_result({tensors_in(group.functional.schema.inputs)}, /*is_formula=*/false)"


def _dtypes_like_float(ufunc: ir.Ufunc) -> list[str]:
    """Returns the narrow dtypes whose loops run the same functions as the Float loop."""
    loops = {loop.dtype: (loop.scalar, loop.vector) for loop in ufunc.loops}
    return [f"at::k{dtype}" for dtype in ("Half", "BFloat16") if dtype in loops and loops[dtype] == loops.get("Float")]
