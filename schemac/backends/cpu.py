"""The `cpu` backend: a ufunc's dispatch stub, dtype switch, and scalar and vector loops."""

from collections.abc import Iterator
from typing import NamedTuple

from schemac import ir
from schemac.context import Context
from schemac.lowering.cpp_code import function
from schemac.lowering.cpp_literals import cpp_string
from schemac.lowering.formula import formula_files, is_costly
from schemac.lowering.structured import meta_class_name
from schemac.lowering.ufunc import LoweredUfunc, is_scalar, lowered_ufuncs, why_no_loops
from schemac.output import File

# The fewest elements that are worth a thread.
_GRAIN, _COSTLY_GRAIN = 32768, 8192
_LANES_HEADER = "schemac/lanes.h"


class Loop(NamedTuple):
    """Dtypes with equal loops share one template."""

    scalar: str
    vector: str | None
    is_widened: bool
    is_all_vectors: bool  # one function serves both loops, so schemac/loop.h can leave the scalar one out
    has_lanes: bool  # the profile ships schemac/lanes.h, so the function may be a SCHEMAC_UFUNC

    @property
    def compute_type(self) -> str:
        return "float" if self.is_widened else "scalar_t"


class Cpu:
    name = "cpu"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        for ufunc in lowered_ufuncs(library, "CPU", context):
            yield _stub_file(ufunc, context)
            yield context.render(
                "ufunc_cpu", name=ufunc.name, formula=ufunc.formula_includes(), body=_kernel(ufunc, context)
            )
            yield from formula_files(ufunc.operator, context)
            yield from context.support_files("ufunc_stub") + context.support_files("ufunc_cpu")

    def skips(self, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
        return why_no_loops(library.group_of(operator), "CPU", context)


def _stub_file(ufunc: LoweredUfunc, context: Context) -> File:
    meta_function = _meta_function(ufunc) if ufunc.ir.group.has_generated_meta else ""
    impl = ufunc.define_impl("CPU", ufunc.stub, "device_type()", "*this")
    body = f"{ufunc.declare_stub()}\n{ufunc.define_stub()}\n\n{impl}"
    return context.render("ufunc_stub", name=ufunc.name, body=body, meta_function=meta_function, **ufunc.classes("CPU"))


def _meta_function(ufunc: LoweredUfunc) -> str:
    operator = ufunc.operator
    inputs = ", ".join(each.name for each in ufunc.tensors)
    flags = f".allows_cpu_scalars = {ufunc.ir.takes_cpu_scalars}, .takes_integers_as_floats = {bool(operator.formula)}"
    lines = [f"schemac::build_ufunc(*this, {{.outputs = {ufunc.outputs}, {flags.lower()}}}, {inputs});"]
    checked = [] if operator.formula else list(filter(is_scalar, ufunc.scalars))
    for scalar in checked:
        what = cpp_string(f"{operator.namespace}::{operator.name.name}: {ufunc.name_in_schema(scalar)}")
        lines.append(f"schemac::check_scalar(*this, {scalar.name}, {what});")
    parameters = ", ".join(
        each.definition if each in ufunc.tensors + checked else each.type for each in ufunc.parameters
    )
    return function(f"void {meta_class_name(ufunc.ir.group)}::meta({parameters})", lines)


def _kernel(ufunc: LoweredUfunc, context: Context) -> str:
    loops = {each.dtype: _loop(each.scalar, each, context) for each in ufunc.ir.loops if each.scalar}
    names = {loop: f"{ufunc.name}_loop{index}" for index, loop in enumerate(dict.fromkeys(loops.values()))}
    parts = [_loop_template(name, loop, ufunc) for loop, name in names.items()]
    parts.append(ufunc.define_kernel({dtype: names[loop] for dtype, loop in loops.items()}))
    hidden = "\n\n".join(["namespace {", *parts, "} // namespace"])
    return f"{hidden}\n\n{ufunc.declare_stub()}\n{ufunc.register_kernel()}"


def _loop(scalar: str, loops: ir.DtypeLoops, context: Context) -> Loop:
    is_all_vectors = scalar == loops.vector and loops.dtype in context.profile.formula_dtypes
    is_widened = loops.dtype in context.profile.widened_dtypes and not is_all_vectors
    has_lanes = _LANES_HEADER in context.profile.outputs["ufunc_cpu"].support
    return Loop(scalar, loops.vector, is_widened, is_all_vectors, has_lanes)


def _loop_template(name: str, loop: Loop, ufunc: LoweredUfunc) -> str:
    lines = _all_vectors(loop, ufunc) if loop.is_all_vectors else _by_aten(loop, ufunc)
    return function(f"template <typename scalar_t>\n{ufunc.loop_head(name)}", lines)


def _all_vectors(loop: Loop, ufunc: LoweredUfunc) -> list[str]:
    lines, formula = [], ufunc.operator.formula
    if formula:
        op = ufunc.formula()
    else:
        lines += ["using opmath_t = at::opmath_type<scalar_t>;", _vector_alias(loop.scalar, "opmath_t", loop, ufunc)]
        lines += [
            f"const vector_t vector_{each.name}({each.name}.to<opmath_t>());"
            for each in filter(is_scalar, ufunc.scalars)
        ]
        call = ufunc.call(loop.scalar, _arguments(ufunc, "vector_", "{}"))
        op = f"[=]({_tensors(ufunc, 'vector_t')}) {{ return std::array<vector_t, 1>{{{call}}}; }}"
    grain = _COSTLY_GRAIN if formula and is_costly(formula) else _GRAIN
    return [
        *lines,
        f"schemac::vector_loop<scalar_t, {ufunc.outputs}, {len(ufunc.tensors)}>(iter, {grain},",
        f"  {op});",
    ]


def _by_aten(loop: Loop, ufunc: LoweredUfunc) -> list[str]:
    compute = loop.compute_type
    scalars = [each.name for each in ufunc.scalars if is_scalar(each)]
    lines = [f"const auto scalar_{each} = {each}.to<{compute}>();" for each in scalars]
    if loop.vector is None:
        lines += ["at::native::cpu_kernel(iter,", f"  {_scalar_lambda(loop, ufunc)});"]
    else:
        lines.append(_vector_alias(loop.vector, compute, loop, ufunc))
        lines += [f"const vector_t vector_{each}(scalar_{each});" for each in scalars]
        lines += _vector_loop(loop.vector, loop, ufunc)
    return lines


def _vector_alias(function_name: str, number: str, loop: Loop, ufunc: LoweredUfunc) -> str:
    """Declares `vector_t`, the type in which the function gets its tensors and Scalars."""
    vector = f"at::vec::Vectorized<{number}>"
    if not loop.has_lanes:
        return f"using vector_t = {vector};"
    arguments = [
        f"std::declval<{vector}&>()" if parameter in ufunc.tensors or is_scalar(parameter) else parameter.name
        for parameter in ufunc.parameters
    ]
    return f"using vector_t = schemac::lanes::Argument<{number}, decltype({ufunc.call(function_name, arguments)})>;"


def _scalar_lambda(loop: Loop, ufunc: LoweredUfunc) -> str:
    arguments = _arguments(ufunc, "scalar_", "static_cast<float>({})" if loop.is_widened else "{}")
    return f"[=]({_tensors(ufunc, 'scalar_t')}) -> scalar_t {{ return {ufunc.call(loop.scalar, arguments)}; }}"


def _vector_loop(vector: str, loop: Loop, ufunc: LoweredUfunc) -> list[str]:
    call = ufunc.call(vector, _arguments(ufunc, "vector_", "{}"))
    result = f"at::vec::Vectorized<{loop.compute_type}>" if loop.has_lanes else "vector_t"
    on_vectors = f"[=]({_tensors(ufunc, 'vector_t')}) -> {result} {{ return {call}; }}"
    lines = []
    if loop.is_widened:
        lines = [f"const auto on_floats = {on_vectors};", "using narrow_t = at::vec::Vectorized<scalar_t>;"]
        inputs = ", ".join(each.name for each in ufunc.tensors)
        call = f"schemac::in_float<scalar_t>(on_floats, {inputs})"
        on_vectors = f"[=]({_tensors(ufunc, 'narrow_t')}) {{ return {call}; }}"
    return [*lines, "at::native::cpu_kernel_vec(iter,", f"  {_scalar_lambda(loop, ufunc)},", f"  {on_vectors});"]


def _tensors(ufunc: LoweredUfunc, type_: str) -> str:
    return ", ".join(f"{type_} {each.name}" for each in ufunc.tensors)


def _arguments(ufunc: LoweredUfunc, scalar_prefix: str, tensor_form: str) -> list[str]:
    return [
        tensor_form.format(each.name) if each in ufunc.tensors else scalar_prefix * is_scalar(each) + each.name
        for each in ufunc.parameters
    ]


BACKEND = Cpu()
