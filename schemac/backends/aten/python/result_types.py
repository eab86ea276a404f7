"""The structseq types, such as `torch.return_types.max`, that operators with named returns give back."""

from collections.abc import Iterator

from schemac import ir
from schemac.base.output import File
from schemac.context.aten import AtenContext

_MAKE_READY = """\
static PyTypeObject* ready(PyTypeObject& type, PyStructSequence_Desc& description) {
  if (type.tp_name == nullptr) {
    PyStructSequence_InitType(&type, &description);
    type.tp_repr = reinterpret_cast<reprfunc>(torch::utils::returned_structseq_repr);
  }
  return &type;
}"""


def getter_name(schema: ir.Schema) -> str:
    """Returns the name of the C++ function that gives an operator's structseq type."""
    return f"get_{schema.cpp_name}_structseq"


def result_type_files(library: ir.Library, context: AtenContext) -> Iterator[File]:
    schemas = _schema_of_each_type(library, context)
    yield context.render(
        "python_result_types",
        body="\n\n".join([_MAKE_READY, *(_getter(schema, context) for schema in schemas)]),
        registrations="\n".join(
            f'addReturnType(return_types_module, "{schema.cpp_name}", generated::{getter_name(schema)}());'
            for schema in schemas
        ),
    )
    declarations = "\n".join(f"PyTypeObject* {getter_name(schema)}();" for schema in schemas)
    yield context.render("python_result_declarations", body=declarations)


def _schema_of_each_type(library: ir.Library, context: AtenContext) -> list[ir.Schema]:
    """Returns one schema for each structseq type, and reports overloads that disagree on its fields.

    The overloads of a function share one type, and its out variants share another.
    """
    by_name: dict[str, ir.Operator] = {}
    for function in library.python_functions:
        for overload in function.overloads:
            for operator in (overload.operator, overload.out):
                if operator is None or not operator.schema.field_names:
                    continue
                first = by_name.setdefault(operator.schema.cpp_name, operator)
                if first.schema.field_names != operator.schema.field_names:
                    message = (
                        f"`{operator.name}` and `{first.name}` share a named tuple, but name its fields differently"
                    )
                    context.report(operator, "result-fields", message, related=first)
    return [by_name[name].schema for name in sorted(by_name)]


def _getter(schema: ir.Schema, context: AtenContext) -> str:
    name = context.profile.python_return_class.format(name=schema.cpp_name)
    fields = "".join(f'{{"{field}", ""}}, ' for field in schema.field_names)
    return (
        f"PyTypeObject* {getter_name(schema)}() {{\n"
        f"  static PyStructSequence_Field fields[] = {{{fields}{{nullptr, nullptr}}}};\n"
        f'  static PyStructSequence_Desc description = {{"{name}", nullptr, fields, {len(schema.returns)}}};\n'
        "  static PyTypeObject type;\n"
        "  return ready(type, description);\n"
        "}"
    )
