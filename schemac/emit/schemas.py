"""The C++ that defines operators in the dispatcher, by their schemas and tags."""

from collections.abc import Sequence

from schemac import ir
from schemac.emit.cpp_code import function
from schemac.lowering.cpp_literals import cpp_string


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
