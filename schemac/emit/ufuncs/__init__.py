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
    return None if group and group.lead.ufunc_loops else "it has no `ufunc_inner_loop` or `elementwise`"


class LoweredUfunc:
    """A ufunc with its C++ parameters.

    `label` names it in the error for a dtype that it lacks, and `macro_prefix` starts the macros of its dispatch stub.
    """

    def __init__(self, ufunc: ir.Ufunc, context: Context, label: str, macro_prefix: str = "") -> None:
        self.ir = ufunc
        self.name = ufunc.name
        self.stub = f"{ufunc.name}_stub"
        self.kernel = f"{ufunc.name}_kernel"
        self.operator = ufunc.group.functional
        self.outputs = len(self.operator.schema.returns)
        spell = context.conventions.structured.types.spell
        self.parameters = [
            Parameter(argument_variable(argument.name), spell(argument.type), argument=argument)
            for argument in ufunc.arguments
        ]
        self.tensors = [parameter for parameter in self.parameters if parameter.argument in ufunc.tensors]
        self.scalars = [parameter for parameter in self.parameters if parameter not in self.tensors]
        self._context, self._label, self._macro = context, label, macro_prefix

    def classes(self, key: str) -> dict[str, str]:
        """A source repeats these two declarations, so that it need not be rebuilt when other operators change."""
        group = self.ir.group
        return {
            "meta": meta_class(group, self._context),
            "native": impl_class(group, self._kernel_for(key), self._context),
        }

    def declare_stub(self) -> str:
        types = ", ".join(["at::TensorIteratorBase&", *(each.type for each in self.scalars)])
        return f"using {self.name}_fn = void (*)({types});\n{self._macro}DECLARE_DISPATCH({self.name}_fn, {self.stub})"

    def define_stub(self) -> str:
        return f"{self._macro}DEFINE_DISPATCH({self.stub});"

    def register_kernel(self) -> str:
        return f"{self._macro}REGISTER_DISPATCH({self.stub}, &{self.kernel})"

    def define_impl(self, key: str, callee: str, *first_arguments: str) -> str:
        # Tensors, `out` included, reach the loop through the iterator, so they go unnamed.
        inputs = [
            parameter.definition if parameter in self.scalars else parameter.type for parameter in self.parameters
        ]
        outs = impl_signature(self.ir.group, self._context.conventions).parameters[-self.outputs :]
        parameters = ", ".join([*inputs, *[out.type for out in outs]])
        call = f"{callee}({self.with_scalars(*first_arguments)});"
        return function(f"void structured_{self._kernel_for(key).name}::impl({parameters})", [call])

    def loop_head(self, name: str) -> str:
        return f"void {name}({', '.join([_ITERATOR, *(each.definition for each in self.scalars)])})"

    def with_scalars(self, *first_arguments: str) -> str:
        return ", ".join([*first_arguments, *(each.name for each in self.scalars)])

    def define_kernel(self, loop_by_dtype: Mapping[str, str]) -> str:
        """The switch from the iterator's dtype to a loop, which is a template over `scalar_t`."""
        cases = [
            f"  AT_DISPATCH_CASE(at::ScalarType::{dtype}, [&] {{ {loop}<scalar_t>({self.with_scalars('iter')}); }})"
            for dtype, loop in loop_by_dtype.items()
        ]
        switch = f'AT_DISPATCH_SWITCH(iter.common_dtype(), "{self._label}",'
        return function(self.loop_head(self.kernel), [switch, *cases, ");"])

    def call(self, function_name: str, arguments: Iterable[str]) -> str:
        return f"ufunc::{function_name}({', '.join(arguments)})"

    def _kernel_for(self, key: str) -> ir.Kernel:
        return next(kernel for kernel in self.ir.group.lead.kernels if kernel.key == key)


def is_scalar(parameter: Parameter) -> bool:
    """A Scalar takes the loop's type. An int, float or bool keeps its own."""
    return parameter.argument is not None and parameter.argument.leaf == "Scalar"
