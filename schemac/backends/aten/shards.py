"""Splitting a long source file into several."""

from hashlib import sha1


def shard_of(root: str, count: int) -> int:
    """Returns the index of the file, out of `count`, that holds the operators with this root name.

    It is a stable hash of the name, so that a new operator changes only one file. PyTorch's build uses the same hash.
    """
    return int.from_bytes(sha1(root.encode(), usedforsecurity=False).digest(), "little") % count if count > 1 else 0
