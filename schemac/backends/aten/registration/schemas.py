"""RegisterSchema.cpp and ATenOpList.cpp: which operators there are."""

from schemac import ir
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.schemas import schema_blocks, schema_table


def schemas_file(library: ir.Library, context: AtenContext) -> File:
    wanted = [each for each in library.operators if context.options.all_schemas or each in library.selection]
    wanted = wanted if context.options.register else []
    own = [each for each in wanted if each.namespace == library.name]
    others = schema_blocks([each for each in wanted if each.namespace != library.name])
    return context.render("schemas", registrations="\n".join(schema_table(own)) if own else "", body=others)


def operator_list_file(library: ir.Library, context: AtenContext) -> File:
    lines = [f'{{"{each.namespace}::{each.name.name}", "{each.name.overload}"}},' for each in library.operators]
    return context.render("operator_list", body="\n".join(lines))
