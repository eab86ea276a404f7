"""A depfile for make and ninja. It is its own target, since outputs that do not change keep their old times."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from schemac.output import write_folders


def write_depfile(path: Path, read: Sequence[Path], code: Sequence[str], started: int) -> None:
    """Each input is also a target without a recipe, so that one that is deleted causes a run and not an error."""
    names = [_escaped(each) for each in dict.fromkeys([*map(os.path.abspath, read), *code])]
    rule = " \\\n  ".join([f"{_escaped(str(path))}:", *names])
    write_folders({path.parent: {path.name: "\n".join([rule, "", *[f"{name}:" for name in names], ""])}})
    os.utime(path, ns=(started, started))  # an input that was edited during the run is newer


def _escaped(path: str) -> str:
    return re.sub(r"[ #]|:(?![\\/])", r"\\\g<0>", path).replace("$", "$$")
