"""The options and the context of a user's library."""

from collections.abc import Sequence

from attrs import frozen

from schemac.base.options import StrPath
from schemac.context import Context, Options
from schemac.profiles.library import LibraryProfile


@frozen(kw_only=True)
class LibraryOptions(Options):
    """The options for a library of custom operators."""

    overlays: Sequence[StrPath] = ()  # files that add operators and kernels
    per_operator_headers: bool | None = None  # None leaves it to the profile
    stub_package: bool = False  # write stubs as packages that type checkers find


@frozen(slots=False, repr=False, eq=False, kw_only=True)
class LibraryContext(Context):
    """The context of a compile of a library of custom operators."""

    profile: LibraryProfile
    options: LibraryOptions

    @property
    def per_operator_headers(self) -> bool:
        chosen = self.options.per_operator_headers
        return self.profile.per_operator_headers if chosen is None else chosen
