"""RegisterSchema.cpp, which defines the operators' schemas, and ATenOpList.cpp, which lists their names."""

from schemac import ir
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.schemas import schema_blocks, schema_table


def schemas_file(library: ir.Library, context: AtenContext) -> File:
    wanted = [
        operator for operator in library.operators if context.options.all_schemas or operator in library.selection
    ]
    wanted = wanted if context.options.register else []
    own = [operator for operator in wanted if operator.namespace == library.name]
    others = schema_blocks([operator for operator in wanted if operator.namespace != library.name])
    return context.render("schemas", registrations="\n".join(schema_table(own)) if own else "", body=others)


def operator_list_file(library: ir.Library, context: AtenContext) -> File:
    lines = [
        f'{{"{operator.namespace}::{operator.name.name}", "{operator.name.overload}"}},'
        for operator in library.operators
    ]
    return context.render("operator_list", body="\n".join(lines))
