"""The profile of a user's library."""

from attrs import frozen

from schemac.profiles import Profile


@frozen(slots=False, kw_only=True, repr=False, eq=False)
class LibraryProfile(Profile):
    """Adds the fields that library.toml explains."""

    files = ("base", "custom", "library")

    per_operator_headers: bool
    formula_dtypes: tuple[str, ...]
    widened_dtypes: frozenset[str]
