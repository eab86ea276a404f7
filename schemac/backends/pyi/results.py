"""The named tuples that operators with named returns give back."""

from schemac import ir
from schemac.backends.pyi.signatures import plain_return
from schemac.backends.pyi.types import DISPATCHER_RETURNS, RETURNS, hint
from schemac.context import Context
from schemac.lowering.names import python_parameter
from schemac.lowering.python_literals import result_class_name
from schemac.lowering.python_parser import returns_its_list


class ResultClasses:
    """Names each overload's return type, and collects the classes that those names need."""

    def __init__(self, context: Context) -> None:
        self._profile = context.profile
        self._returns = RETURNS if context.profile.python_arg_parser else DISPATCHER_RETURNS
        self.by_module: dict[str, dict[str, str]] = {}

    def hint(self, function: ir.PythonFunction, overload: ir.Overload, module: str) -> str:
        schema = overload.operator.schema
        if not schema.returns and returns_its_list(overload.operator, self._profile):
            return "_Sequence[Tensor]"
        if not schema.field_names:
            return plain_return(schema.returns, self._returns)
        if not self._profile.python_arg_parser:
            name = result_class_name(function, overload)
            self.by_module.setdefault(module, {})[name] = _named_tuple(name, schema)
            return name
        qualified = self._profile.python_return_class.format(name=function.name)
        classes = self.by_module.setdefault(qualified.rpartition(".")[0], {})
        for each in [schema, overload.out.schema] if overload.out else [schema]:
            if each.field_names and each.cpp_name not in classes:
                classes[each.cpp_name] = _structseq(each)
        return qualified


def _named_tuple(name: str, schema: ir.Schema) -> str:
    lines = [f"class {name}(_typing.NamedTuple):"]
    for index, each in enumerate(schema.returns):
        # A named tuple renames a field that starts with `_`, which is then reached only by position.
        field = f"field{index}" if each.name[0] == "_" else python_parameter(each.name)
        hides_method = "  # type: ignore[assignment]" * (field in ("count", "index"))
        lines.append(f"    {field}: {hint(DISPATCHER_RETURNS, each.type)}{hides_method}")
    return "\n".join(lines)


def _structseq(schema: ir.Schema) -> str:
    name, base = schema.cpp_name, plain_return(schema.returns)
    lines = ["@_typing.final", f"class {name}({base}):"]
    for field in schema.returns:
        getter = f"    def {python_parameter(field.name)}(self) -> {hint(RETURNS, field.type)}: ..."
        lines += ["    @property", getter]
    lines += [f"    {count}: _typing.Final = {len(schema.returns)}" for count in ("n_fields", "n_sequence_fields")]
    lines += ["    n_unnamed_fields: _typing.Final = 0", f"    def __new__(cls, sequence: {base}) -> {name}: ..."]
    return "\n".join(lines)
