"""Files by their content. A modification time is never trusted to say that a file is unchanged."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode(errors="backslashreplace")).hexdigest()[:24]


def of_file(path: str | Path) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return None


def of_files(paths: Iterable[str | Path]) -> dict[str, str | None]:
    return {str(path): of_file(path) for path in paths}


def still_hold(fingerprints: Mapping[str, str | None]) -> bool:
    return all(of_file(path) == fingerprint for path, fingerprint in fingerprints.items())


def untouched_since(nanoseconds: int, paths: Iterable[str | Path]) -> bool:
    """The status time, unlike the modification time, cannot be set back."""
    return all(os.path.exists(path) and os.stat(path).st_ctime_ns < nanoseconds for path in paths)


def of_schemac() -> str:
    """Its version says nothing of a checkout that is being worked on."""
    root = Path(__file__).parent.parent
    folders = sorted((folder, sorted(names)) for folder, _, names in os.walk(root) if "__pycache__" not in folder)
    return digest([of_file(f"{folder}/{name}") for folder, names in folders for name in names])


def read_record(path: Path) -> Any:
    """None if it is absent or damaged, which only costs a build."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def write_record(path: Path, record: object) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(record))
    draft.replace(path)
