"""What the CPU and CUDA code of a ufunc share: its stub, its dtype switch and its classes."""

from collections.abc import Iterable, Iterator, Mapping

from schemac import ir
from schemac.context import Context
from schemac.lowering.conventions import Conventions, Parameter
from schemac.lowering.cpp_code import function
from schemac.lowering.cpp_literals import include
from schemac.lowering.formula import formula_object
from schemac.lowering.names import argument_variable
from schemac.lowering.structured import impl_class, meta_class

_ITERATOR = "at::TensorIteratorBase& iter"
_TENSOR = "const at::Tensor &"


def lowered_ufuncs(library: ir.Library, key: str, context: Context) -> Iterator["LoweredUfunc"]:
    conventions = Conventions(context.profile)
    return (LoweredUfunc(ufunc, conventions, context) for ufunc in library.ufuncs if key in context.built_keys)


def why_no_loops(group: ir.Group | None, key: str, context: Context) -> str | None:
    if not (group and group.lead.ufunc_loops):
        return "it has no `ufunc_inner_loop` or `elementwise`"
    return None if key in context.built_keys else f"{key} is not among the keys to build"


class LoweredUfunc:
    def __init__(self, ufunc: ir.Ufunc, conventions: Conventions, context: Context) -> None:
        self.ir = ufunc
        self.name = ufunc.name
        self.stub = f"{ufunc.name}_stub"
        self.kernel = f"{ufunc.name}_kernel"
        lowered = conventions.structured.parameters(ufunc.arguments)
        self.parameters = [
            Parameter(argument_variable(argument.name), parameter.type)
            for argument, parameter in zip(ufunc.arguments, lowered, strict=True)
        ]
        self.tensors = [each for each in self.parameters if each.type == _TENSOR]
        self.scalars = [each for each in self.parameters if each.type != _TENSOR]
        self.operator = ufunc.group.functional
        self.outputs = len(self.operator.schema.returns)
        self._conventions = conventions
        self._context = context
        self._macro = context.profile.cpp_stub_prefix

    def name_in_schema(self, parameter: Parameter) -> str:
        """Returns the name by which users know a parameter, for messages."""
        return self.ir.arguments[self.parameters.index(parameter)].name

    def classes(self, key: str) -> dict[str, str]:
        """A source repeats these two declarations, so that it need not be rebuilt when other operators change."""
        group = self.ir.group
        return {
            "meta": meta_class(group, self._conventions, self._context),
            "native": impl_class(group, self._kernel_for(key), self._conventions, self._context),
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
        parameters = ", ".join(
            [*(each.definition if each in self.scalars else each.type for each in self.parameters)]
            + [_TENSOR] * self.outputs
        )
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
        operator = self.operator
        label = self._context.profile.ufunc_label.format(namespace=operator.namespace, name=operator.name.name)
        return function(
            self.loop_head(self.kernel), [f'AT_DISPATCH_SWITCH(iter.common_dtype(), "{label}",', *cases, ");"]
        )

    def formula_includes(self) -> str:
        return include(self._context.path_of("formula", name=self.name)) if self.operator.formula else ""

    def formula(self) -> str:
        names = {each.name: parameter.name for each, parameter in zip(self.ir.arguments, self.parameters, strict=True)}
        return formula_object(self.operator, "scalar_t", names)

    def call(self, function_name: str, arguments: Iterable[str]) -> str:
        return f"ufunc::{function_name}({', '.join(arguments)})"

    def _kernel_for(self, key: str) -> ir.Kernel:
        return next(kernel for kernel in self.ir.group.lead.kernels if kernel.key == key)


def is_scalar(parameter: Parameter) -> bool:
    """A Scalar takes the loop's type. An int, float or bool keeps its own."""
    return parameter.type == "const at::Scalar &"
