"""The C++ that defines operators in the dispatcher, by their schemas and tags."""

from collections.abc import Sequence

from schemac import ir
from schemac.emit.cpp_code import function
from schemac.lowering.cpp_literals import cpp_string


def schema_blocks(operators: Sequence[ir.Operator]) -> str:
    """Returns a TORCH_LIBRARY_FRAGMENT block for each namespace, which defines its operators.

    They are fragments because other files may define operators in the same namespaces.
    """
    by_namespace: dict[str, list[ir.Operator]] = {}
    for operator in operators:
        by_namespace.setdefault(operator.namespace, []).append(operator)
    blocks = [
        function(f"TORCH_LIBRARY_FRAGMENT({name}, m)", schema_table(members)) for name, members in by_namespace.items()
    ]
    return "\n\n".join(blocks)


def schema_table(operators: Sequence[ir.Operator]) -> list[str]:
    """Returns the statements that define the operators in the library `m`, as a loop over a table of schemas.

    A table is quick to compile, where thousands of separate calls are not.
    """
    indices = {tags: index for index, tags in enumerate(dict.fromkeys([operator.tags for operator in operators]))}
    return [
        "const std::vector<at::Tag> tag_sets[] = {",
        *[f"  {{{', '.join([f'at::Tag::{tag}' for tag in sorted(tags)])}}}," for tags in indices],
        "};",
        "static constexpr std::pair<const char*, size_t> schemas[] = {",
        *[f"  {{{cpp_string(str(operator.schema))}, {indices[operator.tags]}}}," for operator in operators],
        "};",
        "for (const auto& [schema, tags] : schemas) {",
        "  m.def(schema, tag_sets[tags]);",
        "}",
    ]
