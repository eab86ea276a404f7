"""The profile of ExecuTorch's kernel files."""

from collections.abc import Mapping

from attrs import frozen

from schemac.profiles import Profile


@frozen(slots=False, kw_only=True, repr=False, eq=False)
class ExecuTorchProfile(Profile):
    """The profile of a kernel file. executorch.toml explains the field that it adds."""

    files = ("base", "custom", "executorch")

    dtype_numbers: Mapping[str, int]
