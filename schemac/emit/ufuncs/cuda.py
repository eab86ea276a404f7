"""The CUDA code of a ufunc: its functors, which compute in ATen's `opmath_type`, and the code that launches them."""

from schemac import ir
from schemac.emit.cpp_code import function
from schemac.emit.ufuncs import LoweredUfunc, is_scalar
from schemac.lowering.conventions import Parameter

# For each loop key, the index of the input that is a 0-d CPU tensor, whose value goes to the functor's constructor.
_CPU_SCALAR = {"CUDAFunctorOnOther": 0, "CUDAFunctorOnSelf": 1, "CUDAFunctor": None}
CUDA_HEADERS = ("ATen/OpMathType.h", "ATen/native/cuda/Loops.cuh")
OPMATH = "using opmath_t = at::opmath_type<scalar_t>;"
Functors = tuple[tuple[str, str], ...]  # (loop key, class), in the order in which they are tried


def functor_source(ufunc: LoweredUfunc, loop: str) -> str:
    """Returns the source for loops that the user names. `loop` is the C++ function that runs a functor."""
    generated: dict[str, str] = {}
    by_dtype = {loops.dtype: _functors(loops, ufunc, generated) for loops in ufunc.ir.loops}
    by_dtype = {dtype: functors for dtype, functors in by_dtype.items() if functors}
    names = {functors: f"{ufunc.name}_launch{index}" for index, functors in enumerate(dict.fromkeys(by_dtype.values()))}
    launchers = [_launcher(name, functors, ufunc, loop) for functors, name in names.items()]
    launcher_by_dtype = {dtype: names[functors] for dtype, functors in by_dtype.items()}
    return cuda_source(list(generated.values()), launchers, launcher_by_dtype, ufunc)


def cuda_source(functors: list[str], launchers: list[str], by_dtype: dict[str, str], ufunc: LoweredUfunc) -> str:
    """Returns a ufunc's CUDA code, given its functors and launchers. `by_dtype` names each dtype's launcher."""
    hidden = ["namespace {", *launchers, ufunc.define_kernel(by_dtype), "} // namespace"]
    stub = f"{ufunc.declare_stub()}\n{ufunc.register_kernel()}"
    return "\n\n".join([*functors, *hidden, stub, ufunc.define_impl("CUDA", ufunc.kernel, "*this")])


def _functors(loops: ir.DtypeLoops, ufunc: LoweredUfunc, generated: dict[str, str]) -> Functors:
    """Returns the functors of one dtype.

    Where the user names none for a loop key, one is generated from the user's function. Its definition is added to
    `generated`, under its name.
    """
    own = dict(loops.cuda_functors)
    functors = []
    for key in _CPU_SCALAR if len(ufunc.tensors) == 2 else ["CUDAFunctor"]:
        if key in own:
            functors.append((key, own[key]))
        elif loops.cuda:
            suffix = "" if loops.cuda == ufunc.name else "_" + loops.cuda.replace("::", "_")
            name = f"{key}_{ufunc.name}{suffix}"
            generated[name] = _functor(name, key, loops.cuda, ufunc)
            functors.append((key, name))
    return tuple(functors)


def _held(key: str, ufunc: LoweredUfunc) -> list[Parameter]:
    """Returns the parameters that a functor holds as members, in schema order: the scalars, and any 0-d CPU tensor."""
    index = _CPU_SCALAR[key]
    scalar_tensor = None if index is None else ufunc.tensors[index]
    return [parameter for parameter in ufunc.parameters if parameter not in ufunc.tensors or parameter == scalar_tensor]


def _functor(name: str, key: str, user_function: str, ufunc: LoweredUfunc) -> str:
    """Returns the definition of a functor that calls `user_function` on values in `opmath_t`."""
    held = _held(key, ufunc)
    types = {member: "opmath_t" if is_scalar(member) or member in ufunc.tensors else member.type for member in held}
    members = [OPMATH, *(f"{types[member]} {member.name};" for member in held)]
    if held:
        parameters = ", ".join(f"{types[member]} {member.name}" for member in held)
        initializers = ", ".join(f"{member.name}({member.name})" for member in held)
        members.append(f"{name}({parameters}) : {initializers} {{}}")
    operands = ", ".join(f"scalar_t {tensor.name}" for tensor in ufunc.tensors if tensor not in held)
    arguments = [
        parameter.name if parameter in held else f"static_cast<opmath_t>({parameter.name})"
        for parameter in ufunc.parameters
    ]
    call = ufunc.call(user_function, arguments)
    members.append(function(f"__device__ scalar_t operator()({operands}) const", [f"return {call};"]))
    return function(f"template <typename scalar_t>\nstruct {name}", members) + ";"


def _launcher(name: str, functors: Functors, ufunc: LoweredUfunc, loop: str) -> str:
    """Returns the function template that launches the first of `functors` that fits the iterator's operands."""
    lines = [OPMATH] if len(functors) > 1 or any(map(is_scalar, ufunc.scalars)) else []
    for key, functor in functors:
        index = _CPU_SCALAR[key]
        operand = 0 if index is None else index + 1  # operand 0 is the output
        arguments = ", ".join(_constructor_argument(member, operand, ufunc) for member in _held(key, ufunc))
        construct = f"const auto functor = {functor}<scalar_t>({arguments});"
        launch = f"{loop}(iter, functor);"
        if index is None:
            lines += [construct, launch]
        else:
            steps = [construct, f"iter.remove_operand({operand});", launch, "return;"]
            lines.append(function(f"if (iter.is_cpu_scalar({operand}))", steps))
    return function(f"template <typename scalar_t>\n{ufunc.loop_head(name)}", lines)


def _constructor_argument(parameter: Parameter, operand: int, ufunc: LoweredUfunc) -> str:
    """Returns the value for one member of a functor. `operand` is the iterator's index of the CPU scalar tensor."""
    if parameter in ufunc.tensors:
        return f"iter.scalar_value<opmath_t>({operand})"
    return f"{parameter.name}.to<opmath_t>()" if is_scalar(parameter) else parameter.name
