"""The C++ that registers the kernels of one source file of libtorch."""

from collections import defaultdict

from schemac import ir
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function


class KernelTable:
    """Collects kernels for one dispatch key, and spells the blocks that register them."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._by_namespace: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, operator: ir.Operator, pointer: str) -> None:
        self._by_namespace[operator.namespace].append(f'kernels.impl("{operator.name.text}", {pointer});')

    def code(self, context: AtenContext) -> str:
        blocks = [self._block(namespace, lines) for namespace, lines in self._by_namespace.items()]
        return "\n\n".join([context.support_code("kernels"), *blocks]) if blocks else ""

    def _block(self, namespace: str, lines: list[str]) -> str:
        """Returns the block that registers the kernels of one namespace.

        It does not use the macro's `torch::Library`. The macro only decides when the block runs, which mobile builds
        defer.
        """
        table = f'static schemac::Kernels kernels("{namespace}", DispatchKey::{self._key}, __FILE__, __LINE__);'
        return function(f"TORCH_LIBRARY_IMPL({namespace}, {self._key}, /*library*/)", [table, *lines])
