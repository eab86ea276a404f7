"""What a caller can choose for one compile."""

import os
from collections.abc import Sequence
from typing import Literal, TypedDict

from attrs import field, frozen
from attrs.converters import optional

StrPath = str | os.PathLike[str]
# A user's library, PyTorch's own file, an overlay that is the source, or ExecuTorch's kernel file.
InputKind = Literal["library", "tree", "overlay", "kernels"]


def as_words(words: str | Sequence[str]) -> Sequence[str]:
    return [word.strip() for word in words.split(",")] if isinstance(words, str) else list(words)


def _as_paths(paths: StrPath | Sequence[StrPath]) -> Sequence[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _as_release(release: str | None) -> str | None:
    if not isinstance(release, str | None):
        raise TypeError(f'`release` must be text, such as "2.13", not {release!r}')  # 2.10 would read as 2.1
    return release


@frozen(kw_only=True)
class Options:
    library: str | None = None  # the name of a bare list of operators
    overlays: Sequence[StrPath] = field(default=(), converter=_as_paths)  # files that add operators and kernels
    tags: StrPath | None = None  # tags.yaml
    deprecated: StrPath | None = None  # deprecated.yaml
    templates: StrPath | None = None  # the folder of ATen's templates
    autograd_templates: StrPath | None = None  # the folder of the templates for Python bindings
    release: str | None = field(default=None, converter=_as_release)  # of the PyTorch tree, such as "2.13"
    profile: StrPath | None = None  # a TOML file laid over the built-in profile
    devices: Sequence[str] = field(
        default=(), converter=as_words
    )  # those that PyTorch builds only on request: "mps", "xpu", "mtia"
    per_operator_headers: bool | None = None  # None leaves it to the profile
    symint: bool = True  # whether Python bindings pass symbolic integers on
    stub_package: bool = False  # write stubs as the package `torch-stubs`, for an installed PyTorch

    # For PyTorch's own build.
    rocm: bool = False  # include HIP's headers in place of CUDA's
    keys: Sequence[str] = field(default=(), converter=as_words)  # if any, the only backends to build
    static_dispatch: Sequence[str] = field(default=(), converter=as_words)  # backends to call without the dispatcher
    operators: Sequence[str] | None = field(default=None, converter=optional(as_words))  # the only ones to register
    selection: StrPath | None = None  # the same, as selected_operators.yaml
    all_schemas: bool = False  # register the schemas of the others too
    register: bool = True  # whether schemas and backends' kernels are registered at all
    shims: StrPath | None = None  # fallback_ops.py, which lists the operators with C shims
    shim_headers: StrPath | None = None  # the folder of the committed headers that the shims must keep to
    update_shims: bool = False  # write those headers anew
    extend_shims: bool = False  # write only the shims that a backend outside PyTorch's tree adds
    aot_ops: StrPath | None = None  # the folder whose `*/aot.py` declare AOT kernels, or "" for none

    # For ExecuTorch, with `operators` and `selection` above.
    aten: StrPath | None = None  # native_functions.yaml, for a kernel file, or for an overlay that is the source
    fallbacks: Sequence[StrPath] = field(default=(), converter=_as_paths)  # for operators that the source lacks
    custom_ops: StrPath | None = None  # operators to register with PyTorch too
    aten_mode: bool = False  # use ATen's types, and bind ATen's operators in place of the source's
    manual_registration: bool = False
    exception_boundary: bool = False


class OptionKeywords(TypedDict, total=False):
    """The fields of Options, as the keywords of `compile` and `analyze`."""

    library: str | None
    overlays: Sequence[StrPath]
    tags: StrPath | None
    deprecated: StrPath | None
    templates: StrPath | None
    autograd_templates: StrPath | None
    release: str | None
    profile: StrPath | None
    devices: Sequence[str]
    per_operator_headers: bool | None
    symint: bool
    stub_package: bool
    rocm: bool
    keys: Sequence[str]
    static_dispatch: Sequence[str]
    operators: Sequence[str] | None
    selection: StrPath | None
    all_schemas: bool
    register: bool
    shims: StrPath | None
    shim_headers: StrPath | None
    update_shims: bool
    extend_shims: bool
    aot_ops: StrPath | None
    aten: StrPath | None
    fallbacks: Sequence[StrPath]
    custom_ops: StrPath | None
    aten_mode: bool
    manual_registration: bool
    exception_boundary: bool
