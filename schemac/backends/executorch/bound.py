"""The selected operators, each with its signatures."""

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
    def __init__(self, operator: ir.Operator, library: ir.Library, own: Convention, context: ExecuTorchContext) -> None:
        self.ir = operator
        self.aten = context.conventions
        self.is_root = library.selection.is_root(operator)
        self.registrations = library.registrations_of(operator)
        self.signature = own.signature(operator) if not context.options.aten_mode else self._in_aten_mode()
        self.function = f"{operator.name.name}_outf" if operator.schema.outs else operator.name.name
        names = [each.name for each in self.signature.parameters]
        self.arguments = ", ".join(names)
        self.context_name = free_name("context", names)

    def with_context(self, parameters: str) -> str:
        return joined(f"torch::executor::KernelRuntimeContext & {self.context_name}", parameters)

    def native(self, kernel: ir.Kernel) -> Signature:
        """What the kernel implements when it is built with ATen's types."""
        return self.aten.native(self.ir, kernel).signature(self.ir)

    def _in_aten_mode(self) -> Signature:
        return [each for each in api_functions(self.ir, self.aten) if not each.is_symint][-1].signature


def callee(kernel: ir.Kernel) -> str:
    return f"::{kernel.scope('at')}::{kernel.name}"


def bound_operators(library: ir.Library, context: ExecuTorchContext) -> list[BoundOperator]:
    own = executorch_convention()
    bound, skipped = [], []
    for operator in [each for each in library.operators if each in library.selection]:
        if not (cause := _why_not(operator, context)):
            bound.append(BoundOperator(operator, library, own, context))
        elif operator.is_generated and not library.selection.names_exactly(operator):
            skipped.append(operator.name.text)  # one of ATen's, swept in with its name or with all operators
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


def _why_not(operator: ir.Operator, context: ExecuTorchContext) -> tuple[str, str] | None:
    """The cause, and the word at fault."""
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
    """Overloads may differ in a schema and not in C++. The later one is then named after its overload too."""
    taken: dict[tuple[str, str], set[str]] = {}
    for each in operators:
        names = taken.setdefault((each.ir.namespace, each.signature.types), set())
        if each.function in names:
            each.function = free_name(each.ir.name.identifier, names)
        names.add(each.function)
