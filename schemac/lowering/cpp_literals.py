"""Strings and default values as C++ expressions."""

import re

from schemac import ir
from schemac.ir.defaults import DTYPE_CONSTANTS

_CONSTANTS = {
    "Mean": "at::Reduction::Mean",
    "strided": "at::kStrided",
    "contiguous_format": "c10::MemoryFormat::Contiguous",
} | {word: f"at::k{member}" for word, member in DTYPE_CONSTANTS.items()}
_ENUMS = ("ScalarType", "Layout", "MemoryFormat")
_NEEDS_ESCAPE = re.compile(r'["\\]|[^ -~]')


def cpp_string(text: str) -> str:
    """Returns a C++ string literal, in which all but printable ASCII is written as octal escapes of UTF-8 bytes."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(match: re.Match[str]) -> str:
    if match[0] in '"\\':
        return "\\" + match[0]
    return "".join(f"\\{byte:03o}" for byte in match[0].encode(errors="surrogateescape"))


def cpp_default(type_: ir.Type, default: ir.Default, repeats: bool = False) -> str:
    """Returns a default value as a C++ expression.

    A sized list may have a single value as its default, as in `int[2] stride=1`. With `repeats`, and always for a list
    of bool, that value is written once for each element.
    """
    value = default.value
    if value is None:
        return "{}" if type_.text == "Tensor?" else "::std::nullopt"
    if isinstance(value, tuple):
        items = [_element(type_, *pair) for pair in zip(default.text[1:-1].split(","), value, strict=False)]
        separator = ", " if ", " in default.text else ","  # Python's parser shows this text to users
        return f"{{{separator.join(items)}}}"
    element = _element(type_, default.text, value)
    if isinstance(type_, ir.ListType) and (repeats or type_.leaf.text == "bool"):
        return f"{{{', '.join([element] * (type_.size or 0))}}}"
    return element


def _element(type_: ir.Type, text: str, value: object) -> str:
    """Returns one value that is not a list as a C++ expression. `text` is how the schema writes it."""
    leaf = type_.leaf.text
    match value:
        case bool():
            return str(value).lower()
        case int():
            # From the value, since C++ would read a leading zero as octal and cannot write the lowest int64.
            number = str(value) if value > -(2**63) else "INT64_MIN"
            return f"static_cast<at::{leaf}>({number})" if leaf in _ENUMS else number
        case complex():
            return f"c10::complex<double>(0, {value.imag!r})"
        case str():
            return f"at::Device({cpp_string(value)})" if leaf == "Device" else cpp_string(value)
        case ir.Constant():
            return _CONSTANTS[value.name]
    return text.strip()
