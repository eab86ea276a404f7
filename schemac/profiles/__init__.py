"""Policy as data: what is true only of PyTorch's tree, of a user's library or of ExecuTorch."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Literal

import cattrs
from attrs import field, frozen, validators

from schemac.diagnostics import CompileError, Diagnostic, Location, did_you_mean
from schemac.inputs import read_text
from schemac.ir import Operator
from schemac.ir.derived import derived
from schemac.profiles.releases import release_layers

Kind = Literal["pytorch", "library", "executorch"]
_LAYERS = {
    "pytorch": ("base", "pytorch", "aten"),
    "library": ("base", "outside", "library"),
    "executorch": ("base", "outside", "executorch"),
}


@frozen(slots=False, eq=False)
class Output:
    """One kind of generated file. `holes` names the value that fills each hole not named after its value."""

    path: str
    template: str
    holes: Mapping[str, str] = field(factory=dict)
    indents: bool = True  # a value, as far as its hole is indented
    support: tuple[str, ...] = ()  # headers from schemac/include that it includes
    shards: int = field(default=1, validator=validators.ge(1))


@frozen(slots=False, eq=False)
class Device:
    """aten.toml explains each field."""

    empty: tuple[str, str]
    empty_header: str = ""
    guard: str = ""
    headers: tuple[str, ...] = ()
    is_guarded: bool = False
    is_lazy: bool = False


@frozen(slots=False, eq=False)
class ViewPiece:
    """pytorch-2.15.toml explains each field."""

    view: str
    copy: str
    start: str
    arguments: str


@frozen(slots=False, kw_only=True, repr=False, eq=False)
class Profile:
    """The TOML files beside this one explain each field where they set it."""

    backends: tuple[str, ...]
    checking_backends: tuple[str, ...]
    releases: tuple[str, ...]
    tags: tuple[str, ...]
    implied_tags: tuple[str, ...]
    inherited_tags: frozenset[str]
    autogen_skips_implicit: bool
    autogen_makes_inplace: bool
    groups_need_out: bool

    dispatch_keys: frozenset[str]
    structured_keys: frozenset[str]
    api_keys: tuple[str, ...]
    device_keys: Mapping[str, tuple[str, ...]]
    runtime_prefixes: tuple[str, ...]
    runtime_backends: tuple[str, ...]
    runtime_others: frozenset[str]

    dtypes: tuple[str, ...]
    dtype_classes: Mapping[str, tuple[str, ...]]
    ufunc_label: str
    widened_dtypes: frozenset[str]

    rule_codes: frozenset[str]
    rules: Mapping[str, Literal["always", "structured", "never"]]
    exempt: Mapping[str, frozenset[str]]
    names: Mapping[str, str]
    assumed_defaults: Mapping[str, Mapping[str, str]]
    types: frozenset[str]

    cpp_namespace: str
    cpp_export: str
    cpp_key_exports: Mapping[str, str]
    cpp_types: Mapping[str, str]
    cpp_structured_types: Mapping[str, str]
    cpp_meta_base: str
    cpp_return_types: Mapping[str, str]
    cpp_repeats_list_defaults: bool
    cpp_kernels_have_defaults: bool
    cpp_declares_generated_kernels: bool
    cpp_inline_calls: bool
    cpp_stub_prefix: str
    per_operator_headers: bool

    python_modules: Mapping[str, str]
    python_objects: Mapping[str, tuple[str, str]]
    python_shards: int = field(validator=validators.ge(1))
    python_untraced: frozenset[str]
    python_self: str
    python_arg_parser: bool
    python_keyword_aliases: Mapping[str, tuple[str, ...]]
    python_rare_aliases: Mapping[str, tuple[str, ...]]
    python_numbers_as_tensors: frozenset[str]
    python_binds_generated: bool
    python_return_class: str
    python_skips: tuple[str, ...]
    python_skipped_overloads: frozenset[str]
    python_precedence: tuple[tuple[str, str], ...]

    outputs: Mapping[str, Output]

    # Dispatch key -> the member of c10::DispatchKey that it is registered under, where that has another name.
    runtime_keys: Mapping[str, str] = field(factory=dict)

    # Only a library has these.
    formula_dtypes: tuple[str, ...] = ()
    cpp_avoids_wrong_references: bool = False

    # Only PyTorch's tree has these.
    key_shards: Mapping[str, int] = field(
        factory=dict, validator=validators.deep_mapping(validators.instance_of(str), validators.ge(1))
    )
    devices: Mapping[str, Device] = field(factory=dict)
    rocm_headers: Mapping[str, str] = field(factory=dict)
    cmake_lists: Mapping[str, str] = field(factory=dict)
    functionalized_by_hand: frozenset[str] = frozenset()
    dtype_from_out: frozenset[str] = frozenset()
    vmap_mixed_results: frozenset[str] = frozenset()
    shim_keys: tuple[str, ...] = ()

    # Only its other releases have these.
    ignored_autogen: frozenset[str] = frozenset()
    cpp_exports_functions_by_key: bool = False
    cpp_common_kernels: frozenset[str] = frozenset()
    python_parser_types: Mapping[str, str] = field(factory=dict)
    view_pieces: Mapping[str, ViewPiece] = field(factory=dict)
    strides_from_out: frozenset[str] = frozenset()
    shims_keep_lazy_bits: bool = False

    # Only ExecuTorch has these.
    skipped_passes: frozenset[str] = frozenset()
    dtype_numbers: Mapping[str, int] = field(factory=dict)

    def device_name(self, key: str) -> str:
        """`CUDA` for `SparseCUDA`, and nothing for a key that serves all devices."""
        return max(filter(key.endswith, self.devices), key=len)

    def enforces(self, code: str, operator: Operator) -> bool:
        """Whether the rule with this diagnostic code binds `operator`."""
        scope = self.rules.get(code, "always")
        if scope == "never" or (scope == "structured" and not operator.in_structured_group):
            return False
        return self.exempt.get(code, frozenset()).isdisjoint((operator.name.text, operator.name.name))

    def matches(self, convention: str, name: str) -> bool:
        """Whether `name` follows one of the naming conventions under `names`."""
        return self._name_patterns[convention].search(name) is not None

    def skips_python(self, operator: Operator) -> str | None:
        """Why the operator has no Python binding, if it has none."""
        if operator.is_generated and not self.python_binds_generated and "view_copy" not in operator.tags:
            return "generated variants are not bound"
        if self._python_skips.fullmatch(operator.schema.cpp_name):
            return "its name is under `python_skips` in the profile"
        is_listed = operator.name.text in self.python_skipped_overloads
        return "it is under `python_skipped_overloads` in the profile" if is_listed else None

    @derived
    def runtime_members(self) -> frozenset[str]:
        """The members of c10::DispatchKey. A key that a profile declares, and runs under no other, is taken for one."""
        by_backend = [prefix + backend for prefix in self.runtime_prefixes for backend in self.runtime_backends]
        return self.runtime_others.union(by_backend, self.dispatch_keys.difference(self.runtime_keys))

    @derived
    def _name_patterns(self) -> Mapping[str, re.Pattern[str]]:
        return {convention: re.compile(pattern) for convention, pattern in self.names.items()}

    @derived
    def _python_skips(self) -> re.Pattern[str]:
        return re.compile("|".join(self.python_skips))

    def check_patterns(self) -> None:
        """Raise now, rather than in the middle of a pass, for a bad regular expression or `{placeholder}`."""
        _ = self._name_patterns, self._python_skips, list(map(re.compile, self.cmake_lists.values()))
        for output in self.outputs.values():
            output.path.format(**dict.fromkeys(("library", "name", "key", "key_namespace", "module", "shard_id"), ""))
        for module in self.python_modules.values():
            module.format(library="", module="")
        self.python_return_class.format(name="")
        self.ufunc_label.format(namespace="", name="")


def load_profile(kind: Kind, extra: str | os.PathLike[str] | None = None, release: str | None = None) -> Profile:
    """The files for `kind`, those up to PyTorch's `release` and the user's, each laid over the one before."""
    folder = Path(__file__).parent
    data = reduce(_overlay, [_read(folder / f"{name}.toml") for name in (*_LAYERS[kind], *release_layers(release))])
    if extra is None:
        return cattrs.BaseConverter().structure(data, Profile)  # quicker to start, but checks less
    try:
        profile = _strict_converter().structure(_overlay(data, _read(Path(extra))), Profile)
        profile.check_patterns()
    except cattrs.BaseValidationError as error:
        raise _bad_profile(extra, *cattrs.transform_error(error)) from None
    except re.error as error:
        raise _bad_profile(extra, f"bad regular expression: {error}") from None
    except (LookupError, ValueError) as error:
        raise _bad_profile(extra, f"bad placeholder in a path or a name: {error}") from None
    if mistakes := list(_unknown_names(profile, Path(extra))):
        raise CompileError(*mistakes)
    return profile


def _unknown_names(profile: Profile, path: Path) -> Iterator[Diagnostic]:
    for code in sorted({*profile.rules, *profile.exempt} - profile.rule_codes):
        hint = did_you_mean(code, profile.rule_codes) or "list a plug-in's codes under `rule_codes`"
        yield Diagnostic("bad-profile", f"no rule has the code `{code}`", _place_of(code, path), hint)
    for key in sorted(set(profile.runtime_keys.values()) - profile.runtime_members):
        hint = did_you_mean(key, profile.runtime_members)
        yield Diagnostic("bad-profile", f"`{key}` is not a member of c10::DispatchKey", _place_of(key, path), hint)


def _place_of(word: str, path: Path) -> Location:
    """Its first use outside a comment. tomllib gives no positions."""
    text = read_text(path)
    match = re.search(rf"^[^#\n]*?(?<![\w-])({re.escape(word)})(?![\w-])", text, re.MULTILINE)
    return Location.in_text(str(path), text, match.start(1) if match else 0)


def _strict_converter() -> cattrs.Converter:
    converter = cattrs.Converter(forbid_extra_keys=True)
    for exact in (bool, str):
        converter.register_structure_hook(exact, _require_exact)
    return converter


def _require_exact(value: object, expected: type) -> object:
    if not isinstance(value, expected):
        raise TypeError
    return value


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _bad_profile(path, str(error)) from None


def _overlay(lower: Any, upper: Any) -> Any:
    """Tables merge, lists add up, and other values replace."""
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: _overlay(lower.get(key), value) for key, value in upper.items()}
    if isinstance(lower, list):
        return lower + (upper if isinstance(upper, list) else [upper])
    return upper


def _bad_profile(path: object, *messages: str) -> CompileError:
    return CompileError(*(Diagnostic("bad-profile", message, Location(str(path))) for message in messages))
