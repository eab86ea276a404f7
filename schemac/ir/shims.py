"""PyTorch's lists of the operators that have C shims, through which models compiled by AOTInductor call ATen."""

from collections.abc import Mapping
from typing import NamedTuple

from schemac.base.diagnostics import Location


class ShimVersion(NamedTuple):
    """One version of a shim. An operator that gains arguments gets another shim, and keeps the old ones."""

    number: int
    new_arguments: tuple[str, ...]
    since: str | None  # the macro of the first release that has it


class ShimListing(NamedTuple):
    """One operator's entry in a list of shims."""

    versions: list[ShimVersion]  # the newest first
    location: Location


class ShimLists(NamedTuple):
    """The two lists of operators with shims, each keyed by names such as `aten.add.Tensor`."""

    direct: Mapping[str, ShimListing]  # their shims call a backend's kernel
    dispatched: Mapping[str, ShimListing]  # their shims call the dispatcher
