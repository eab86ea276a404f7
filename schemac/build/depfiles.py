"""Reads the depfile in which a compiler lists the files that it has read."""

import os
import re
from pathlib import Path


def dependencies(depfile: Path, folder: Path) -> list[str]:
    """Returns the files that a compiler's depfile lists. Relative paths are taken to start at `folder`."""
    listed = re.split(r"\.(?:o|tmp) ?:", os.fsdecode(depfile.read_bytes()), maxsplit=1)[-1].replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", listed)
    return [os.path.join(folder, re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]
