"""Ways to tell whether something has changed: digests of values, checksums of content, and stamps of files.

Both caches use these: the records of compiler runs, and the cache of built libraries.
"""

import hashlib
import json
import os
import zlib
from pathlib import Path

Stamp = int  # a number that changes whenever a file does; 0 if it is unknown


def digest(value: object) -> str:
    """Returns a cryptographic hash of bytes, or of data that JSON can hold. Paths count as their text."""
    content = value if isinstance(value, bytes) else json.dumps(value, default=os.fspath).encode()
    return hashlib.sha256(content).hexdigest()[:20]


def file_digest(path: str | Path) -> str | None:
    """Returns the digest of a file's content, or None if it cannot be read."""
    try:
        return digest(Path(path).read_bytes())
    except OSError:
        return None


def checksum(content: bytes) -> int:
    """Returns a hash that is quicker than a digest. It is for outputs, which are large and change only by accident."""
    return len(content) << 32 | zlib.crc32(content)


def stamp_of(status: os.stat_result) -> Stamp:
    """Returns a file's stamp. It includes the time of the last status change, which every write sets."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def schemac_files() -> list[str]:
    """Returns the paths of schemac's own files. Its version would say nothing of a checkout that is being edited."""
    package = os.path.dirname(os.path.dirname(__file__))
    folders = [(folder, names) for folder, _, names in os.walk(package) if not folder.endswith("__pycache__")]
    return sorted([f"{folder}/{name}" for folder, names in folders for name in names])
