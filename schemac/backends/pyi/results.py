"""The named tuples that operators with named returns give back."""

from schemac import ir
from schemac.backends.pyi.signatures import plain_return
from schemac.backends.pyi.types import RETURNS, hint
from schemac.context import Context
from schemac.lowering.names import python_parameter
from schemac.lowering.python_parser import returns_its_list


class ResultClasses:
    """Names each overload's return type, and collects the classes that those names need."""

    def __init__(self, context: Context) -> None:
        self._profile = context.profile
        self.by_module: dict[str, dict[str, str]] = {}

    def hint(self, overload: ir.Overload, module: str) -> str:
        schema = overload.operator.schema
        if not schema.returns and returns_its_list(overload.operator, self._profile):
            return "_Sequence[Tensor]"
        if len(schema.returns) < 2 or not schema.field_names:
            return plain_return(schema.returns)
        for name in (schema.name.name, schema.name.identifier):  # the second, where overloads differ in fields
            home, _, class_name = self._profile.python_return_class.format(module=module, name=name).rpartition(".")
            text = _class(class_name, schema)
            if self.by_module.setdefault(home, {}).setdefault(class_name, text) == text:
                break
        return class_name if home == module else f"{home}.{class_name}"


def _class(name: str, schema: ir.Schema) -> str:
    base = plain_return(schema.returns)
    lines = ["@_typing.final", f"class {name}({base}):"]
    for field in schema.returns:
        getter = f"    def {python_parameter(field.name)}(self) -> {hint(RETURNS, field.type)}: ..."
        lines += ["    @property", getter]
    lines += [f"    {count}: _typing.Final = {len(schema.returns)}" for count in ("n_fields", "n_sequence_fields")]
    lines += ["    n_unnamed_fields: _typing.Final = 0", f"    def __new__(cls, sequence: {base}) -> {name}: ..."]
    return "\n".join(lines)
