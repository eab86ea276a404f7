"""What the CPU and CUDA code of a ufunc share: its stub, its dtype switch and its classes."""

from collections.abc import Iterable, Mapping

from schemac import ir
from schemac.context import Context
from schemac.emit.cpp_code import function
from schemac.emit.structured import impl_class, meta_class
from schemac.lowering.conventions import Parameter
from schemac.lowering.names import argument_variable
from schemac.lowering.structured import impl_signature

_ITERATOR = "at::TensorIteratorBase& iter"


def why_no_loops(group: ir.Group | None) -> str | None:
    """Returns the reason why the `cpu` and `cuda` backends skip an operator of this group, if they do."""
    return None if group and group.lead.ufunc_loops else "it has no `ufunc_inner_loop` or formula"


class LoweredUfunc:
    """A ufunc with its C++ parameters, and the pieces of C++ that its CPU and CUDA sources share.

    `label` names it in the error for an unsupported dtype, and `macro_prefix` starts the macros of its dispatch stub.
    `scalars` are all the parameters that are not tensors.
    """

    def __init__(self, ufunc: ir.Ufunc, context: Context, label: str, macro_prefix: str = "") -> None:
        self.ir = ufunc
        self.name = ufunc.name
        self.stub = f"{ufunc.name}_stub"
        self.kernel = f"{ufunc.name}_kernel"
        self.operator = ufunc.group.functional
        spell = context.conventions.structured.types.spell
        self.parameters = [
            Parameter(argument_variable(argument.name), spell(argument.type), argument=argument)
            for argument in ufunc.arguments
        ]
        self.tensors = [parameter for parameter in self.parameters if parameter.argument in ufunc.tensors]
        self.scalars = [parameter for parameter in self.parameters if parameter not in self.tensors]
        self._context, self._label, self._macro = context, label, macro_prefix

    def classes(self, key: str) -> dict[str, str]:
        """Returns the definitions of the meta class and of the kernel's class for `key`, as values for a template.

        A source repeats these two in place of including a header, so it need not be rebuilt when other operators
        change.
        """
        group = self.ir.group
        return {
            "meta": meta_class(group, self._context),
            "native": impl_class(group, self._kernel_for(key), self._context),
        }

    def declare_stub(self) -> str:
        types = ", ".join(["at::TensorIteratorBase&", *(scalar.type for scalar in self.scalars)])
        return f"using {self.name}_fn = void (*)({types});\n{self._macro}DECLARE_DISPATCH({self.name}_fn, {self.stub})"

    def define_stub(self) -> str:
        return f"{self._macro}DEFINE_DISPATCH({self.stub});"

    def register_kernel(self) -> str:
        return f"{self._macro}REGISTER_DISPATCH({self.stub}, &{self.kernel})"

    def define_impl(self, key: str, callee: str, *first_arguments: str) -> str:
        """Returns the `impl` for a dispatch key, which calls `callee` with `first_arguments` and the scalars."""
        # Tensors, `out` included, reach the loop through the iterator, so they go unnamed.
        inputs = [
            parameter.definition if parameter in self.scalars else parameter.type for parameter in self.parameters
        ]
        out = impl_signature(self.ir.group, self._context.conventions).parameters[-1]
        parameters = ", ".join([*inputs, out.type])
        call = f"{callee}({self.with_scalars(*first_arguments)});"
        return function(f"void structured_{self._kernel_for(key).name}::impl({parameters})", [call])

    def loop_head(self, name: str) -> str:
        """Returns the head of a function that takes the TensorIterator and the scalars."""
        return f"void {name}({', '.join([_ITERATOR, *(scalar.definition for scalar in self.scalars)])})"

    def with_scalars(self, *first_arguments: str) -> str:
        """Returns a C++ argument list of `first_arguments` and then the scalars."""
        return ", ".join([*first_arguments, *(scalar.name for scalar in self.scalars)])

    def define_kernel(self, loop_by_dtype: Mapping[str, str]) -> str:
        """Returns the kernel, which switches on the iterator's dtype and calls that dtype's loop template."""
        cases = [
            f"  AT_DISPATCH_CASE(at::ScalarType::{dtype}, [&] {{ {loop}<scalar_t>({self.with_scalars('iter')}); }})"
            for dtype, loop in loop_by_dtype.items()
        ]
        switch = f'AT_DISPATCH_SWITCH(iter.common_dtype(), "{self._label}",'
        return function(self.loop_head(self.kernel), [switch, *cases, ");"])

    def call(self, function_name: str, arguments: Iterable[str]) -> str:
        """Returns a call to one of the user's functions in the namespace `ufunc`."""
        return f"ufunc::{function_name}({', '.join(arguments)})"

    def _kernel_for(self, key: str) -> ir.Kernel:
        return next(kernel for kernel in self.ir.group.lead.kernels if kernel.key == key)


def is_scalar(parameter: Parameter) -> bool:
    """Whether the parameter is a Scalar, which is converted to the loop's type. An int, float or bool is not."""
    return parameter.argument is not None and parameter.argument.leaf == "Scalar"
