"""The `declarations` backend: Declarations.yaml, from which bindings for other languages are generated.

The file has 260,000 lines, on which PyYAML's emitter spends seconds. So the layout is written here, each distinct
argument once, and only scalars are left to libraries.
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
    name = "declarations"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        entries = _Entries(library, context)
        texts = [entries.entry(each) for each in library.operators if has_cpp_signature(each, context)]
        yield context.render("declarations", body="\n".join(texts) or "[]")


class _Entries:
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
            f"- name: {_text(schema.cpp_name)}\n"
            f"  operator_name: {_text(schema.name.name)}\n"
            f"  overload_name: {_text(schema.name.overload)}\n"
            f"  manual_kernel_registration: {_scalar(operator.manual_kernel_registration)}\n"
            f"  category_override: {_text(operator.category_override or '')}\n"
            f"  schema_string: {_text(operator.qualified_schema)}\n"
            f"  arguments:{self._cpp_order(operator, arguments) or ' []'}\n"
            f"  schema_order_cpp_signature: {_text(f'{signature.returns} ({signature.types})')}\n"
            f"  schema_order_arguments:{''.join(arguments.values()) or ' []'}\n"
            f"  method_of: [{', '.join(method_of)}]\n"
            "  mode: native\n"
            f"  python_module: {_text(operator.python_module or '')}\n"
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
        """A generated variant is as abstract as the variants that it is made from."""
        group = self._library.group_of(operator) if operator.is_generated else None
        written = [each for each in group.operators if not each.is_generated] if group else [operator]
        return any(needs_kernel(each, self._context) for each in written)

    def _schema_order(self, schema: ir.Schema, convention: Convention) -> dict[str, str]:
        """Each argument's list item, by its name."""
        fields = dict.fromkeys([each.name for each in schema.outs], "")
        fields.update(zip(fields, [each.name for each in schema.returns], strict=False))
        items = {}
        for index, argument in enumerate(schema.arguments):
            key = (convention, argument.text, index >= len(schema.positional), fields.get(argument.name))
            if key not in self._arguments:
                self._arguments[key] = _item(_argument(argument, convention, *key[2:]))
            items[argument.name] = self._arguments[key]
        return items

    def _cpp_order(self, operator: ir.Operator, items: Mapping[str, str]) -> str:
        """The outs come first, and the tensor options are one."""
        schema = operator.schema
        if not operator.tensor_options:
            return "".join([items[each.name] for each in schema.outs + schema.inputs])
        parameters = self._friendly.signature(operator).parameters
        packed = next(each for each in parameters if each.is_packed_options)
        options: dict[str, Scalar] = {"annotation": None, "dynamic_type": OPTIONS_TYPE, "is_nullable": False}
        options |= {"name": packed.name, "type": OPTIONS_TYPE, "kwarg_only": True}
        options |= {"default": packed.default} if packed.default else {}
        first, *others = operator.tensor_options
        kept = [each for each in schema.arguments if each not in others]
        return "".join([_item(options) if each is first else items[each.name] for each in kept])


def _argument(argument: ir.Argument, convention: Convention, is_keyword: bool, field: str | None) -> dict[str, Scalar]:
    """`field` is None for an input. For an out argument, it is the name of the return, if that has one."""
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
    if schema.name.is_inplace:
        return ["self"]
    if schema.outs:
        return [each.name for each in schema.outs]
    taken = {each.name for each in schema.arguments}
    unnamed = "result" if len(schema.returns) == 1 else "result{}"
    return [
        f"{each.name}_return" if each.name in taken else each.name or unnamed.format(index)
        for index, each in enumerate(schema.returns)
    ]


def _dynamic_type(type_: ir.Type, convention: Convention) -> str:
    inner = type_.element if isinstance(type_, ir.OptionalType) else type_
    return "at::Tensor" if inner.text == "Tensor" else convention.types.spell(inner)


def _item(described: Mapping[str, Scalar]) -> str:
    return "\n  - " + "\n    ".join([f"{key}: {_scalar(value)}" for key, value in described.items()])


def _scalar(value: Scalar) -> str:
    if value is True or value is False:
        return "true" if value else "false"
    if isinstance(value, float):  # YAML 1.1 would read JSON's `1e-05` as text
        return str(yaml.representer.SafeRepresenter().represent_float(value).value)
    return _text(value) if isinstance(value, str) else json.dumps(value)


def _text(text: str) -> str:
    """Always in quotes, since `y` and `n` are names of arguments. JSON's escapes are YAML's only within ASCII."""
    return json.dumps(text) if text.isascii() else yaml.safe_dump(text, default_style='"', width=2**31).rstrip()


BACKEND = Declarations()
