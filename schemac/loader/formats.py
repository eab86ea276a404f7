"""The keys of each YAML format, and how cattrs structures them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar, cast, get_args

import attrs
import cattrs
from attrs import define, field
from cattrs.gen import make_dict_structure_fn, override

from schemac import ir
from schemac.base.diagnostics import Diagnostic, Origin, did_you_mean
from schemac.grammar import ParseError
from schemac.ir.operator import Category, DeviceCheck, Variant
from schemac.loader import values
from schemac.loader.values import list_of, one_of, words_of

Record = TypeVar("Record", bound=attrs.AttrsInstance)


def key(read: Callable[[Any], Any], default: Any = attrs.NOTHING) -> Any:
    return field(default=default, metadata={"read": read})


@define(eq=False, repr=False)
class Entry:
    """One operator of native_functions.yaml, or of a library's `operators`."""

    func: ir.Schema = key(values.schema)
    variants: tuple[Variant, ...] = key(words_of(one_of(get_args(Variant))), ())
    dispatch: Sequence[tuple[tuple[str, ...], str]] | None = key(values.dispatch, None)
    tags: tuple[str, ...] = key(words_of(values.identifier), ())
    autogen: tuple[ir.OperatorName, ...] = key(words_of(values.operator_name), ())
    structured: bool = key(values.flag, False)
    structured_delegate: ir.OperatorName | None = key(values.operator_name, None)
    structured_inherits: str | None = key(values.identifier, None)
    precomputed: tuple[ir.Precomputed, ...] = key(list_of(values.precomputed), ())
    ufunc_inner_loop: tuple[ir.UfuncLoop, ...] = key(values.loops, ())
    elementwise: str | None = key(values.text, None)
    dtypes: tuple[str, ...] = key(words_of(values.identifier), ())
    doc: str = key(values.optional_text, "")
    device_guard: bool = key(values.flag, True)
    device_check: DeviceCheck = key(one_of(get_args(DeviceCheck)), "ExactSame")
    python_module: str | None = key(values.identifier, None)
    category_override: Category | None = key(one_of(get_args(Category)), None)
    manual_kernel_registration: bool = key(values.flag, False)
    manual_cpp_binding: bool = key(values.flag, False)
    use_const_ref_for_mutable_tensors: bool = key(values.flag, False)
    cpp_no_default_args: tuple[str, ...] = key(words_of(values.identifier), ())


@define(eq=False, repr=False, slots=False)
class LibraryFile:
    operators: list[Any] = key(values.items)
    library: str | None = key(values.text, None)
    headers: tuple[str, ...] = key(words_of(values.path), ())
    sources: tuple[str, ...] = key(words_of(values.path), ())
    python: tuple[str, ...] = key(words_of(values.path), ())


@define(eq=False, repr=False, slots=False)
class TagEntry:
    tag: str = key(values.identifier)
    desc: str = key(values.text)


@define(eq=False, repr=False, slots=False)
class DeprecatedEntry:
    name: ir.Schema = key(values.schema)
    aten: tuple[str, tuple[str, ...]] = key(values.call)


@cache
def _structurer(record: Any) -> Callable[[Any, Any], Any]:
    def hook(read: Callable[[Any], Any]) -> Any:
        return override(struct_hook=lambda value, _: read(value))

    hooks = {each.name: hook(each.metadata["read"]) for each in attrs.fields(record)}
    converter = cattrs.BaseConverter()
    return make_dict_structure_fn(record, converter, _cattrs_forbid_extra_keys=True, **hooks)


def structure(record: type[Record], raw: Any, origin: Origin, diagnostics: list[Diagnostic]) -> Record | None:
    """Report each bad key and go on without it. Without a required key, there is no result."""
    if type(raw) is not dict:
        first_key = attrs.fields(record)[0].name
        diagnostics.append(Diagnostic("bad-value", f"expected a mapping with `{first_key}`", origin.locate()))
        return None
    try:
        return cast(Record, _structurer(cast(type, record))(raw, record))
    except cattrs.ClassValidationError as group:
        bad_keys = _report(group, raw, origin, diagnostics)
    if any(each.name in bad_keys and each.default is attrs.NOTHING for each in attrs.fields(record)):
        return None
    return structure(record, {key: raw[key] for key in raw if key not in bad_keys}, origin, diagnostics)


def _report(
    group: cattrs.ClassValidationError, raw: dict[str, Any], origin: Origin, diagnostics: list[Diagnostic]
) -> set[str]:
    known = attrs.fields_dict(group.cl)
    unknown = [key for key in raw if key not in known]
    for key in unknown:
        place = origin.locate(key, at_key=True)
        diagnostics.append(Diagnostic("unknown-key", f"unknown key `{key}`", place, did_you_mean(key, known)))
    failures, _ = group.group_exceptions()
    for error, note in failures:
        if isinstance(error, ParseError):
            place = origin.locate(note.name, *error.keys, offset=error.offset)
            diagnostics.append(Diagnostic(error.code, error.message, place, error.hint))
        elif note.name in raw:
            raise error
        else:
            diagnostics.append(Diagnostic("missing-key", f"`{note.name}` is missing", origin.locate()))
    return {*unknown, *(note.name for _, note in failures)}
