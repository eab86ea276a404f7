"""The CPU code of a ufunc: its dispatch stub, its switch over dtypes, and loops on ATen's `cpu_kernel`."""

from collections.abc import Callable

from attrs import frozen

from schemac import ir
from schemac.emit.cpp_code import function
from schemac.emit.ufuncs import LoweredUfunc, is_scalar


@frozen
class CpuLoop:
    """A loop that calls the user's function for single elements, and the one for vectors if there is one.

    A target's subclasses change how it computes. Dtypes whose loops are equal share one C++ template.
    """

    scalar: str
    vector: str | None

    compute_type = "scalar_t"
    element_form = "{}"  # how one element of a tensor is passed to the scalar function

    def lines(self, ufunc: LoweredUfunc) -> list[str]:
        """Returns the body of the loop's template."""
        scalars = [parameter.name for parameter in ufunc.scalars if is_scalar(parameter)]
        lines = [f"const auto scalar_{name} = {name}.to<{self.compute_type}>();" for name in scalars]
        on_scalars = self._scalar_lambda(ufunc)
        if self.vector is None:
            return [*lines, "at::native::cpu_kernel(iter,", f"  {on_scalars});"]
        lines.append(f"using vector_t = {self._vector_type(self.vector, ufunc)};")
        lines += [f"const vector_t vector_{name}(scalar_{name});" for name in scalars]
        *preparations, on_vectors = self._vector_lambda(ufunc.call(self.vector, arguments(ufunc, "vector_")), ufunc)
        return [*lines, *preparations, "at::native::cpu_kernel_vec(iter,", f"  {on_scalars},", f"  {on_vectors});"]

    def _scalar_lambda(self, ufunc: LoweredUfunc) -> str:
        """Returns the lambda that computes one element."""
        call = ufunc.call(self.scalar, arguments(ufunc, "scalar_", self.element_form))
        return f"[=]({tensor_parameters(ufunc, 'scalar_t')}) -> scalar_t {{ return {call}; }}"

    def _vector_type(self, function_name: str, ufunc: LoweredUfunc) -> str:
        """Returns the type in which the function for vectors gets its tensors and Scalars."""
        return f"at::vec::Vectorized<{self.compute_type}>"

    def _vector_lambda(self, call: str, ufunc: LoweredUfunc) -> list[str]:
        """Returns any statements that the lambda for vectors needs, and then the lambda."""
        return [f"[=]({tensor_parameters(ufunc, 'vector_t')}) -> vector_t {{ return {call}; }}"]


def stub_source(ufunc: LoweredUfunc) -> str:
    """Returns the dispatch stub, which picks the instruction set, and the `impl` that calls it."""
    impl = ufunc.define_impl("CPU", ufunc.stub, "device_type()", "*this")
    return f"{ufunc.declare_stub()}\n{ufunc.define_stub()}\n\n{impl}"


def kernel_source(ufunc: LoweredUfunc, loop_of: Callable[[str, ir.DtypeLoops], CpuLoop]) -> str:
    """Returns the code that is compiled once for each instruction set. `loop_of` gets a dtype's scalar function."""
    loops = {functions.dtype: loop_of(functions.scalar, functions) for functions in ufunc.ir.loops if functions.scalar}
    names = {loop: f"{ufunc.name}_loop{index}" for index, loop in enumerate(dict.fromkeys(loops.values()))}
    parts = [
        function(f"template <typename scalar_t>\n{ufunc.loop_head(name)}", loop.lines(ufunc))
        for loop, name in names.items()
    ]
    parts.append(ufunc.define_kernel({dtype: names[loop] for dtype, loop in loops.items()}))
    hidden = "\n\n".join(["namespace {", *parts, "} // namespace"])
    return f"{hidden}\n\n{ufunc.declare_stub()}\n{ufunc.register_kernel()}"


def tensor_parameters(ufunc: LoweredUfunc, type_: str) -> str:
    """Returns a C++ parameter list that has each input tensor as a `type_`."""
    return ", ".join(f"{type_} {tensor.name}" for tensor in ufunc.tensors)


def arguments(ufunc: LoweredUfunc, scalar_prefix: str, tensor_form: str = "{}") -> list[str]:
    """Returns the C++ arguments that a loop passes to the user's function.

    A Scalar is passed as its converted copy, whose name starts with `scalar_prefix`. A tensor's value is put in place
    of the `{}` in `tensor_form`.
    """
    forms = dict.fromkeys(ufunc.tensors, tensor_form)
    forms |= dict.fromkeys(filter(is_scalar, ufunc.scalars), scalar_prefix + "{}")
    return [forms.get(parameter, "{}").format(parameter.name) for parameter in ufunc.parameters]
