"""Checks that a default value fits its type, and that PyTorch's schema parser reads it as it is written."""

import re

from schemac import ir

_INT64 = range(-(2**63), 2**63)
_INTEGERS = ("int", "SymInt", "DeviceIndex")
_DEVICE = re.compile(r"[a-z]+(:(0|[1-9]\d*))?", re.ASCII)
_TYPES_OF_VALUE: dict[type, tuple[str, ...]] = {
    bool: ("bool", "SymBool", "Scalar"),
    int: (*_INTEGERS, "float", "Scalar", "ScalarType", "Layout", "MemoryFormat"),
    float: ("float", "Scalar"),
    complex: ("complex", "Scalar"),
    str: ("str", "Device", "Dimname"),
}
_LIST_ELEMENTS = (*_INTEGERS, "float", "bool", "ScalarType")


def default_mistake(type_: ir.Type, default: ir.Default) -> tuple[str, str] | None:
    """Returns what is wrong with a default, as the end of a sentence, and a hint. Returns None for a sound default."""
    value = default.value
    if value is None:
        is_optional = isinstance(type_, ir.OptionalType)
        return None if is_optional else (f"is None, which does not fit `{type_}`", f"did you mean `{type_}?`?")
    if _is_misread(default):
        return "is a number that PyTorch misreads", "write it in decimal, with a small `e` for an exponent"
    if isinstance(type_, ir.OptionalType) and isinstance(type_.element, ir.ListType):
        return "can only be None, as PyTorch makes no list of it for an optional list", ""
    if type_.text == "Device?":
        return "can only be None, as PyTorch makes no device of it for an optional", ""
    if not _fits(type_.element if isinstance(type_, ir.OptionalType) else type_, value):
        return f"is `{default.text}`, which does not fit `{type_}`", ""
    return None


def _is_misread(default: ir.Default) -> bool:
    """Whether a default holds a number that PyTorch would misread, such as `0x10` or `1E3`.

    PyTorch takes a number without `.` or `e` for a decimal integer, and stops at the first other character.
    """
    values = default.value if isinstance(default.value, tuple) else (default.value,)
    words = default.text.strip("[]").split(",")
    return any(
        type(value) in (int, float) and ("x" in word.lower() or ("E" in word and "." not in word))
        for value, word in zip(values, words, strict=False)
    )


def _fits(type_: ir.Type, value: object) -> bool:
    """Whether `value` can be the default of a type that is not optional."""
    if isinstance(type_, ir.ListType):
        if type_.element.text not in _LIST_ELEMENTS or (type_.size is None and not isinstance(value, tuple)):
            return False
        items = value if isinstance(value, tuple) else (value,)
        # PyTorch converts no element but to float, and a list of bool becomes a std::array of its size.
        fits_array = type_.element.text != "bool" or not isinstance(value, tuple) or type_.size in (None, len(items))
        return fits_array and all(_fits(type_.element, item) for item in items)
    if isinstance(value, ir.Constant):
        return type_.text == value.type_name
    if type(value) is int and value not in _INT64:
        return False
    if isinstance(value, str) and ("\0" in value or (type_.text == "Device" and not _DEVICE.fullmatch(value))):
        return False
    return type_.text in _TYPES_OF_VALUE.get(type(value), ())
