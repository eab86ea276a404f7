"""Finds the selected operators that ExecuTorch can call, and gives each its C++ signature and function name."""

from schemac import ir
from schemac.backends.executorch.values import check_passable
from schemac.base.diagnostics import Diagnostic, Location
from schemac.context.executorch import ExecuTorchContext
from schemac.emit.cpp_code import joined
from schemac.lowering.api import api_functions
from schemac.lowering.conventions import Convention, Signature
from schemac.lowering.executorch import executorch_convention
from schemac.lowering.names import free_name
from schemac.lowering.tables import UnsupportedType


class BoundOperator:
    """An operator that the build registers, with what the generated C++ needs to know about it.

    `signature` and `function` are its signature and name in Functions.h. `aten` has PyTorch's calling conventions, and
    the parameter `own` is ExecuTorch's.
    """

    def __init__(self, operator: ir.Operator, library: ir.Library, own: Convention, context: ExecuTorchContext) -> None:
        self.ir = operator
        self.aten = context.conventions
        self.is_root = library.selection.is_root(operator)
        self.registrations = library.registrations_of(operator)
        self.signature = own.signature(operator) if not context.options.aten_mode else self._in_aten_mode()
        self.function = f"{operator.name.name}_outf" if operator.schema.outs else operator.name.name
        names = [parameter.name for parameter in self.signature.parameters]
        self.arguments = ", ".join(names)
        self.context_name = free_name("context", names)

    def with_context(self, parameters: str) -> str:
        """Returns a parameter list that has the runtime's context before `parameters`."""
        return joined(f"torch::executor::KernelRuntimeContext & {self.context_name}", parameters)

    def native(self, kernel: ir.Kernel) -> Signature:
        """Returns the signature that the kernel has when it is built with ATen's types."""
        return self.aten.native(self.ir, kernel).signature(self.ir)

    def _in_aten_mode(self) -> Signature:
        """Returns the signature of ATen's public function without SymInt; for an out variant, that of `_outf`."""
        return [function for function in api_functions(self.ir, self.aten) if not function.is_symint][-1].signature


def callee(kernel: ir.Kernel) -> str:
    """Returns the qualified C++ name of a kernel."""
    return f"::{kernel.scope('at')}::{kernel.name}"


def bound_operators(library: ir.Library, context: ExecuTorchContext) -> list[BoundOperator]:
    """Returns the selected operators that an ExecuTorch program can call, and reports the others.

    Those of ATen's that the selection does not name exactly share one warning. Each of the rest is an error.
    """
    own = executorch_convention()
    bound, skipped = [], []
    for operator in [operator for operator in library.operators if operator in library.selection]:
        if not (cause := _why_not_callable(operator, context)):
            bound.append(BoundOperator(operator, library, own, context))
        elif operator.is_generated and not library.selection.names_exactly(operator):
            skipped.append(operator.name.text)  # one of ATen's, selected only by its base name or with all operators
        else:
            message, word = cause
            context.report(operator, "no-executorch-type", f"`{operator.name}` {message}", word=word)
    if skipped:
        message = (
            f"{len(skipped)} of ATen's operators are left out, as a program cannot call them, such as `{skipped[0]}`"
        )
        place = Location(str(context.source))
        context.diagnostics.append(Diagnostic("no-executorch-type", message, place, severity="warning"))
    _rename_clashes(bound)
    return bound


def _why_not_callable(operator: ir.Operator, context: ExecuTorchContext) -> tuple[str, str] | None:
    """Returns why a program cannot call the operator and the word of its schema to point at, or None if it can."""
    schema = operator.schema
    if operator.tensor_options and not context.options.aten_mode:
        return "takes tensor options, which ExecuTorch does not have; bind its out variant", "dtype"
    if schema.is_vararg or schema.is_varret:
        return "has `...`, for which C++ has no signature", ""
    if not (schema.returns or schema.outs):
        return "has no result, and a program keeps only calls that have one", ""
    try:
        check_passable(schema, context.options.aten_mode)
    except UnsupportedType as error:
        return f"has the type `{error.type}`, which a program cannot pass", error.type.leaf.text
    return None


def _rename_clashes(operators: list[BoundOperator]) -> None:
    """Renames each function that has the name and C++ parameter types of an earlier one.

    Overloads may differ in their schemas and not in C++. The later one then gets its overload name in its C++ name.
    """
    taken: dict[tuple[str, str], set[str]] = {}
    for operator in operators:
        names = taken.setdefault((operator.ir.namespace, operator.signature.types), set())
        if operator.function in names:
            operator.function = free_name(operator.ir.name.identifier, names)
        names.add(operator.function)
