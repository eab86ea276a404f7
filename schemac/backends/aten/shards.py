"""Splitting a long source file into several."""

from hashlib import sha1


def shard_of(root: str, count: int) -> int:
    """By a stable hash of the name, so that a new operator changes one file. PyTorch's build uses this hash."""
    return int.from_bytes(sha1(root.encode(), usedforsecurity=False).digest(), "little") % count if count > 1 else 0
