"""Decides, for each dtype of each ufunc, which function serves the scalar, vector and CUDA loops."""

from attrs import evolve

from schemac import ir
from schemac.context import Context

FUNCTOR_KEYS = ("CUDAFunctorOnOther", "CUDAFunctorOnSelf", "CUDAFunctor")
_KEY = "ufunc_inner_loop"


class ResolveUfuncs:
    """Sets `Library.ufuncs`, with one for each group that has `ufunc_inner_loop`."""

    name = "ufuncs"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        ufuncs = (_resolve(group, context) for group in library.groups if group.lead.ufunc_loops)
        return evolve(library, ufuncs=tuple(ufuncs))


def _resolve(group: ir.Group, context: Context) -> ir.Ufunc:
    """Returns a group's ufunc, in which each class of dtypes, such as `Floating`, is expanded to its members."""
    by_dtype: dict[str, dict[str, str]] = {}
    for loop in group.lead.ufunc_loops:
        for word in loop.dtypes:
            for dtype in context.profile.dtype_classes.get(word, (word,)):
                by_dtype.setdefault(dtype, {})[loop.key] = loop.function
    loops = tuple(_choose(dtype, functions) for dtype, functions in by_dtype.items())
    _check(group.lead, loops, context)
    return ir.Ufunc(group.lead.schema.ufunc_name, group, loops)


def _choose(dtype: str, functions: dict[str, str]) -> ir.DtypeLoops:
    """Returns the loops of one dtype, given its function for each loop key. The more specific key wins."""
    shared = functions.get("ScalarOnly") or functions.get("Generic")
    return ir.DtypeLoops(
        dtype,
        scalar=functions.get("CPUScalar") or functions.get("CPU") or shared,
        vector=functions.get("CPUVector") or functions.get("CPU") or functions.get("Generic"),
        cuda=functions.get("CUDA") or shared,
        cuda_functors=tuple((key, functions[key]) for key in FUNCTOR_KEYS if key in functions),
    )


def _check(operator: ir.Operator, loops: tuple[ir.DtypeLoops, ...], context: Context) -> None:
    """Reports dtypes that have a specialized loop or CUDA functor, but not the general one that must go with it."""
    if dtypes := [loop.dtype for loop in loops if loop.vector and not loop.scalar]:
        message = f"no scalar loop goes with the vector loop for {', '.join(dtypes)}"
        hint = "the elements that do not fill a vector need `CPUScalar`, `ScalarOnly` or `Generic`"
        context.report(operator, "ufunc-loops", message, _KEY, "CPUVector", hint=hint)
    specialized = [loop for loop in loops if loop.cuda_functors and not loop.cuda]
    if dtypes := [loop.dtype for loop in specialized if "CUDAFunctor" not in dict(loop.cuda_functors)]:
        message = f"no general CUDA functor goes with the CPU-scalar one for {', '.join(dtypes)}"
        context.report(operator, "ufunc-loops", message, _KEY, hint="add `CUDAFunctor`, `ScalarOnly` or `Generic`")
