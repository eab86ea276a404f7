"""The code that hands schemas and kernels to the dispatcher."""

from collections import defaultdict
from collections.abc import Sequence

from schemac import ir
from schemac.lowering.cpp_code import function
from schemac.lowering.cpp_literals import cpp_string
from schemac.templates import support_code


class Registrations:
    """The kernels of one source file of libtorch."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._by_namespace: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, operator: ir.Operator, pointer: str) -> None:
        self._by_namespace[operator.namespace].append(f'kernels.impl("{operator.name.text}", {pointer});')

    def code(self) -> str:
        blocks = [self._block(namespace, lines) for namespace, lines in self._by_namespace.items()]
        return "\n\n".join([support_code("kernels"), *blocks]) if blocks else ""

    def _block(self, namespace: str, lines: list[str]) -> str:
        """The macro still decides when this runs. Mobile builds put that off."""
        table = f'static schemac::Kernels kernels("{namespace}", DispatchKey::{self._key}, __FILE__, __LINE__);'
        return function(f"TORCH_LIBRARY_IMPL({namespace}, {self._key}, /*library*/)", [table, *lines])


def schema_blocks(operators: Sequence[ir.Operator]) -> str:
    """Fragments, since other files may define operators in the same namespaces."""
    by_namespace: dict[str, list[ir.Operator]] = {}
    for operator in operators:
        by_namespace.setdefault(operator.namespace, []).append(operator)
    blocks = [function(f"TORCH_LIBRARY_FRAGMENT({name}, m)", schema_table(each)) for name, each in by_namespace.items()]
    return "\n\n".join(blocks)


def schema_table(operators: Sequence[ir.Operator]) -> list[str]:
    """A loop over data, which costs the C++ compiler nothing, where thousands of calls would."""
    indices = {tags: index for index, tags in enumerate(dict.fromkeys([each.tags for each in operators]))}
    return [
        "const std::vector<at::Tag> tag_sets[] = {",
        *[f"  {{{', '.join([f'at::Tag::{tag}' for tag in sorted(tags)])}}}," for tags in indices],
        "};",
        "static constexpr std::pair<const char*, size_t> schemas[] = {",
        *[f"  {{{cpp_string(str(each.schema))}, {indices[each.tags]}}}," for each in operators],
        "};",
        "for (const auto& [schema, tags] : schemas) {",
        "  m.def(schema, tag_sets[tags]);",
        "}",
    ]
