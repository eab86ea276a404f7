"""Which files a release gets. `pytorch-X.Y.toml` holds from that release on, and `until-X.Y.toml` up to it."""

import math
import re
from pathlib import Path
from typing import NamedTuple

FIRST = "2.13"  # the release of pytorch.toml and aten.toml


def described_releases() -> list[str]:
    """Those whose C++ the built-in files describe, oldest first."""
    return [FIRST, *_with_files("pytorch-")]


def release_layers(release: str | None) -> list[str]:
    earlier = [each for each in _with_files("until-") if _number(release) <= _number(each)] if release else []
    return [f"until-{each}" for each in reversed(earlier)] + [f"pytorch-{each}" for each in _up_to(release)[1:]]


class UnknownRelease(NamedTuple):
    """A release of PyTorch whose C++ no profile describes."""

    message: str
    hint: str
    nearest: str  # the release whose profile it gets instead


def unknown_release(release: str) -> UnknownRelease:
    known, nearest = ", ".join(described_releases()), _up_to(release)[-1]
    if not release:
        hint = f"give `release`; there are profiles for {known}"
        return UnknownRelease("this tree states no release of PyTorch", hint, nearest)
    contents = f'`releases = ["{release}"]` and how it differs from {nearest}'
    message = f"there is no profile for the C++ of PyTorch {release}, only for {known}"
    return UnknownRelease(message, f"write a TOML file with {contents}, and pass that as `profile`", nearest)


def _up_to(release: str | None) -> list[str]:
    """A release that is no number, such as `nightly`, counts as the newest."""
    later = described_releases()[1:] if release else []
    return [FIRST, *[each for each in later if _number(each) <= _number(release or FIRST)]]


def _with_files(prefix: str) -> list[str]:
    paths = Path(__file__).parent.glob(f"{prefix}*.toml")
    return sorted([path.stem.removeprefix(prefix) for path in paths], key=_number)


def _number(release: str) -> tuple[float, ...]:
    match = re.fullmatch(r"(\d{1,9})\.(\d{1,9})", release)
    return tuple(map(int, match.groups())) if match else (math.inf,)
