"""What a caller can choose for one compile."""

import os
from collections.abc import Sequence
from typing import TypedDict

from attrs import field, frozen

StrPath = str | os.PathLike[str]


def as_words(words: str | Sequence[str]) -> Sequence[str]:
    return [word.strip() for word in words.split(",")] if isinstance(words, str) else words


@frozen(kw_only=True)
class Options:
    library: str | None = None  # the name of a bare list of operators
    tags: StrPath | None = None  # tags.yaml
    deprecated: StrPath | None = None  # deprecated.yaml
    templates: StrPath | None = None  # the folder of ATen's templates
    autograd_templates: StrPath | None = None  # the folder of the templates for Python bindings
    release: str | None = None  # of the PyTorch tree, such as "2.13"
    profile: StrPath | None = None  # a TOML file laid over the built-in profile
    devices: Sequence[str] = field(
        default=(), converter=as_words
    )  # those that PyTorch builds only on request: "mps", "xpu", "mtia"
    per_operator_headers: bool | None = None  # None leaves it to the profile
    symint: bool = True  # whether Python bindings pass symbolic integers on
    stub_package: bool = False  # write stubs as the package `torch-stubs`, for an installed PyTorch


class OptionKeywords(TypedDict, total=False):
    """The fields of Options, as the keywords of `compile` and `analyze`."""

    library: str | None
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
