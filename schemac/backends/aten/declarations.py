"""The `declarations` backend: Declarations.yaml, from which bindings for other languages are generated.

The file has 260,000 lines, on which PyYAML's emitter spends seconds. So this module lays out the YAML itself, formats
each distinct argument only once, and leaves only the scalars to `json` and `yaml`.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import yaml

from schemac import ir
from schemac.backends.aten.keys import needs_kernel
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.signatures import has_cpp_signature
from schemac.ir.operator import IMPLICIT
from schemac.lowering.conventions import OPTIONS_TYPE, Convention
from schemac.lowering.cpp_literals import cpp_default
from schemac.lowering.tables import list_size

Scalar = str | bool | int | float | None
_METHOD_OF = {"method": "Tensor", "function": "namespace"}


class Declarations:
    """Writes an entry of Declarations.yaml for each operator."""

    name = "declarations"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        entries = _Entries(library, context)
        texts = [entries.entry(operator) for operator in library.operators if has_cpp_signature(operator, context)]
        yield context.render("declarations", body="\n".join(texts) or "[]")


class _Entries:
    """Formats the entries of operators, and caches the text of each distinct argument."""

    def __init__(self, library: ir.Library, context: AtenContext) -> None:
        self._library, self._context = library, context
        self._friendly = context.conventions.api(symint=False, faithful=False)
        self._faithful = context.conventions.api(symint=False, faithful=True)
        self._arguments: dict[tuple[Convention, str, bool, str | None], str] = {}

    def entry(self, operator: ir.Operator) -> str:
        schema, signature = operator.schema, self._faithful.signature(operator)
        convention = self._faithful.adapted_to(operator)
        arguments = self._schema_order(schema, convention)
        method_of = ["Type", *[place for variant, place in _METHOD_OF.items() if variant in operator.variants]]
        return (
            f"- name: {_quoted(schema.cpp_name)}\n"
            f"  operator_name: {_quoted(schema.name.name)}\n"
            f"  overload_name: {_quoted(schema.name.overload)}\n"
            f"  manual_kernel_registration: {_scalar(operator.manual_kernel_registration)}\n"
            f"  category_override: {_quoted(operator.category_override or '')}\n"
            f"  schema_string: {_quoted(operator.qualified_schema)}\n"
            f"  arguments:{self._cpp_order(operator, arguments) or ' []'}\n"
            f"  schema_order_cpp_signature: {_quoted(f'{signature.returns} ({signature.types})')}\n"
            f"  schema_order_arguments:{''.join(arguments.values()) or ' []'}\n"
            f"  method_of: [{', '.join(method_of)}]\n"
            "  mode: native\n"
            f"  python_module: {_quoted(operator.python_module or '')}\n"
            f"  returns:{''.join(_returns(schema, convention)) or ' []'}\n"
            f"  inplace: {_scalar(schema.name.is_inplace)}\n"
            f"  is_factory_method: {_scalar(bool(operator.tensor_options) and 'method' not in operator.variants)}\n"
            f"  abstract: {_scalar(self._is_abstract(operator))}\n"
            f"  device_guard: {_scalar(operator.device_guard)}\n"
            "  with_gil: false\n"
            "  deprecated: false\n"
            f"  has_math_kernel: {_scalar(IMPLICIT in operator.keys)}"
        )

    def _is_abstract(self, operator: ir.Operator) -> bool:
        """Whether a backend may have to implement the operator. A generated variant follows the handwritten ones."""
        group = self._library.group_of(operator) if operator.is_generated else None
        written = [variant for variant in group.operators if not variant.is_generated] if group else [operator]
        return any(needs_kernel(variant, self._context) for variant in written)

    def _schema_order(self, schema: ir.Schema, convention: Convention) -> dict[str, str]:
        """Returns each argument's YAML list item by the argument's name, in the schema's order."""
        fields = dict.fromkeys([out.name for out in schema.outs], "")
        fields.update(zip(fields, [result.name for result in schema.returns], strict=False))
        items = {}
        for index, argument in enumerate(schema.arguments):
            is_keyword, field = index >= len(schema.positional), fields.get(argument.name)
            key = (convention, argument.text, is_keyword, field)
            if key not in self._arguments:
                self._arguments[key] = _item(_argument(argument, convention, is_keyword, field))
            items[argument.name] = self._arguments[key]
        return items

    def _cpp_order(self, operator: ir.Operator, items: Mapping[str, str]) -> str:
        """Returns the arguments' list items in the C++ order: out arguments first, and the tensor options as one."""
        schema = operator.schema
        if not operator.tensor_options:
            return "".join([items[argument.name] for argument in schema.outs + schema.inputs])
        parameters = self._friendly.signature(operator).parameters
        packed = next(parameter for parameter in parameters if parameter.is_packed_options)
        options: dict[str, Scalar] = {"annotation": None, "dynamic_type": OPTIONS_TYPE, "is_nullable": False}
        options |= {"name": packed.name, "type": OPTIONS_TYPE, "kwarg_only": True}
        options |= {"default": packed.default} if packed.default else {}
        first, *others = operator.tensor_options
        kept = [argument for argument in schema.arguments if argument not in others]
        return "".join([_item(options) if argument is first else items[argument.name] for argument in kept])


def _argument(argument: ir.Argument, convention: Convention, is_keyword: bool, field: str | None) -> dict[str, Scalar]:
    """Returns the YAML keys and values that describe an argument.

    `field` is None for an input. For an out argument it is the name of the matching return, which may be empty.
    """
    described: dict[str, Scalar] = {
        "annotation": str(argument.alias).strip("()") if argument.alias else None,
        "dynamic_type": _dynamic_type(argument.type, convention),
        "is_nullable": isinstance(argument.type, ir.OptionalType) or argument.type.text.endswith("?[]"),
        "name": argument.name,
        "type": convention.types.spell(argument.type, argument.is_mutable),
    }
    if argument.default:
        value = argument.default.value
        described["default"] = value if isinstance(value, int | float) else cpp_default(argument.type, argument.default)
    if field is not None:
        described |= {"output": True, "allocate": True} | ({"field_name": field} if field else {})
    elif is_keyword:
        described["kwarg_only"] = True
    if argument.leaf != "bool" and (size := list_size(argument.type)) is not None:
        described["size"] = size
    return described


def _returns(schema: ir.Schema, convention: Convention) -> Iterator[str]:
    for result, name in zip(schema.returns, _return_names(schema), strict=False):
        type_ = convention.returns.spell(result.type, result.is_mutable)
        yield _return_item(_dynamic_type(result.type, convention), name, type_, result.name)


@lru_cache(maxsize=1024)
def _return_item(dynamic_type: str, name: str, type_: str, field: str) -> str:
    return _item({"dynamic_type": dynamic_type, "name": name, "type": type_} | ({"field_name": field} if field else {}))


def _return_names(schema: ir.Schema) -> Sequence[str]:
    """Returns the name of each return: that of the argument written to, or else its own, or else `result`."""
    if schema.name.is_inplace:
        return ["self"]
    if schema.outs:
        return [out.name for out in schema.outs]
    taken = {argument.name for argument in schema.arguments}
    unnamed = "result" if len(schema.returns) == 1 else "result{}"
    return [
        f"{result.name}_return" if result.name in taken else result.name or unnamed.format(index)
        for index, result in enumerate(schema.returns)
    ]


def _dynamic_type(type_: ir.Type, convention: Convention) -> str:
    """Returns the `dynamic_type` of an argument or a return, which is its C++ type without the optional."""
    inner = type_.element if isinstance(type_, ir.OptionalType) else type_
    return "at::Tensor" if inner.text == "Tensor" else convention.types.spell(inner)


def _item(described: Mapping[str, Scalar]) -> str:
    """Returns a mapping as one item of a YAML list."""
    return "\n  - " + "\n    ".join([f"{key}: {_scalar(value)}" for key, value in described.items()])


def _scalar(value: Scalar) -> str:
    if value is True or value is False:
        return "true" if value else "false"
    if isinstance(value, float):  # YAML 1.1 would read JSON's `1e-05` as text
        return str(yaml.representer.SafeRepresenter().represent_float(value).value)
    return _quoted(value) if isinstance(value, str) else json.dumps(value)


def _quoted(text: str) -> str:
    """Returns a string as a YAML scalar in double quotes.

    It is always quoted, since arguments named `y` and `n` would be read as booleans. JSON's escapes agree with YAML's
    only within ASCII, so PyYAML writes any other text.
    """
    return json.dumps(text) if text.isascii() else yaml.safe_dump(text, default_style='"', width=2**31).rstrip()


BACKEND = Declarations()
