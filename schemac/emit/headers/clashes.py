"""Functions that differ in their schemas, and that C++ could not tell apart."""

from collections.abc import Sequence

from schemac import ir
from schemac.context import Context
from schemac.emit.headers.declarations import Declarations


class Clashes:
    def __init__(self, context: Context) -> None:
        self._conventions, self._context = context.conventions, context
        self._by_kernel: dict[int, ir.Operator] = {}  # by a hash, since the types' text would add to the peak memory

    def check(self, operators: Sequence[Declarations]) -> None:
        """`operators` share a name."""
        self._check_overloads(operators)
        for each in [each for each in operators if not each.operator.is_generated]:
            for kernel in each.operator.kernels:
                key = hash((kernel.namespace, kernel.name, each.dispatcher.types))
                first = self._by_kernel.setdefault(key, each.operator)
                if first is not each.operator and not kernel.is_structured:
                    self._check_shared(kernel, first, each.operator)

    def _check_overloads(self, operators: Sequence[Declarations]) -> None:
        """`int` and `SymInt`, or `int[]` and `int[2]`, differ in a schema but not in C++."""
        seen: dict[tuple[str, str], ir.Operator] = {}
        for each in operators:
            for function in each.api:
                first = seen.setdefault((function.name, function.signature.types), each.operator)
                if first is not each.operator:
                    both = f"{function.name}({function.signature.types})"
                    message = f"in C++, `{each.operator.name}` and `{first.name}` are both `{both}`"
                    self._context.report(each.operator, "cpp-overload-clash", message, related=first)
                    break

    def _check_shared(self, kernel: ir.Kernel, first: ir.Operator, later: ir.Operator) -> None:
        one, other = (self._conventions.native(each, kernel).signature(each) for each in (first, later))
        if one.types == other.types and one.returns != other.returns:
            message = f"the kernel `{kernel.name}` would return both `{one.returns}` and `{other.returns}`"
            self._context.report(later, "cpp-overload-clash", message, related=first)
