"""Signatures as PyTorch's PythonArgParser spells them."""

from schemac import ir
from schemac.lowering.cpp_literals import cpp_default
from schemac.lowering.tables import TypeTable, UnsupportedType
from schemac.profiles import Profile

_SELF_NAMED = ("Tensor", "Scalar", "bool", "SymInt", "ScalarType", "Layout", "Device", "DeviceIndex")
_LISTS = {"int": "IntArrayRef", "SymInt": "SymIntArrayRef", "Tensor": "TensorList", "Scalar": "ScalarList"}
PARSER_TYPES = TypeTable(
    {name: name for name in (*_SELF_NAMED, "MemoryFormat", "QScheme", "Generator", "Storage", "Stream")}
    | {f"{element}[]": spelling for element, spelling in _LISTS.items()}
    | {f"{element}[N]": spelling + "[{size}]" for element, spelling in _LISTS.items()}
    | {
        "int": "int64_t",
        "float": "double",
        "str": "c10::string_view",
        "Dimname": "Dimname",
        "Dimname[]": "DimnameList",
        "Dimname[N]": "DimnameList[{size}]",
        "bool[N]": "::std::array<bool,{size}>",
        "Tensor?[]": "c10::List<::std::optional<Tensor>>",
        "T?": "{T}?",
        "T[]": "ArrayRef<{T}>",
    }
)
_NONE = ir.Default("None", None)


def parser_signature(overload: ir.Overload, profile: Profile) -> str:
    """`add(Tensor input, Tensor other, *, Scalar alpha=1, Tensor out=None)`"""
    keywords = overload.keywords + out_parameter(overload) + overload.operator.option_keywords
    parameters = [_parameter(each, profile.python_self) for each in overload.positional]
    if keywords:
        parameters += ["*", *[_parameter(each, profile.python_self) for each in keywords]]
    return f"{overload.operator.name.name}({', '.join(parameters)}){'|deprecated' if overload.deprecation else ''}"


def out_parameter(overload: ir.Overload) -> tuple[ir.Argument, ...]:
    """The out arguments as Python takes them. Several become one tuple called `out`."""
    outs = overload.outs
    if overload.out is None:
        return outs
    if len(outs) == 1:
        return (ir.Argument(outs[0].name, outs[0].type, _NONE),)
    return (ir.Argument("out", ir.ListType(ir.TENSOR, len(outs)), _NONE),)


def python_name(argument: ir.Argument, self_name: str) -> str:
    return self_name if argument.name == "self" and argument.type == ir.TENSOR else argument.name


def _parameter(argument: ir.Argument, self_name: str) -> str:
    try:
        type_text = PARSER_TYPES.spell(argument.type)
    except UnsupportedType:  # the signature is still of use, to order overloads
        type_text = argument.type.text
    default = f"={_default(argument.type, argument.default)}" if argument.default else ""
    return f"{type_text} {python_name(argument, self_name)}{default}"


def _default(type_: ir.Type, default: ir.Default) -> str:
    if default.value is None or default.value == ():
        return "None"
    return repr(default.value) if isinstance(default.value, int | float) else cpp_default(type_, default)
