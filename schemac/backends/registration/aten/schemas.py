"""RegisterSchema.cpp and ATenOpList.cpp: which operators there are."""

from collections.abc import Sequence

from schemac import ir
from schemac.context import Context
from schemac.lowering.cpp_code import function
from schemac.lowering.cpp_literals import cpp_string
from schemac.output import File


def schemas_file(library: ir.Library, context: Context) -> File:
    by_namespace: dict[str, list[ir.Operator]] = {}
    for operator in library.operators if context.options.register else ():
        if context.options.all_schemas or operator in context.selection:
            by_namespace.setdefault(operator.namespace, []).append(operator)
    own = by_namespace.pop(library.name, None)
    others = [function(f"TORCH_LIBRARY_FRAGMENT({name}, m)", _table(each)) for name, each in by_namespace.items()]
    return context.render("schemas", registrations="\n".join(_table(own)) if own else "", body="\n\n".join(others))


def _table(operators: Sequence[ir.Operator]) -> list[str]:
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


def operator_list_file(library: ir.Library, context: Context) -> File:
    lines = [f'{{"{each.namespace}::{each.name.name}", "{each.name.overload}"}},' for each in library.operators]
    return context.render("operator_list", body="\n".join(lines))
