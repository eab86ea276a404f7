"""Writes a depfile: a rule that tells make or ninja which inputs a run depends on.

The rule's target is the depfile itself, since outputs that do not change keep their old modification times.

The two tools agree on how to escape a space, `#`, `:` and `$`, and on no other special character. Each of those is
written as a wildcard. make expands it, and so finds the file. ninja takes it for the name of a missing file, and so
runs the command in every build. Neither leaves the output stale.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.inputs import Answers, files_read
from schemac.base.output import Transaction, compare, refuse_inputs
from schemac.driver.reruns.overwriting import handwritten

# A final `)` makes a name an archive's member, and a first `~` a home folder.
_UNPORTABLE = r"""[\x00-\x1f\x7f"%&'*;<=>?[\\^`|]|[ ):]\Z|\A~"""
_WILDCARD = "[!0-9A-Za-z_.-]"
_DEPFILE = rb"\Z|.*: \\\n  (?s:.*)__init__\.py:\n"  # every depfile lists schemac's own code


def check_depfile(path: Path, protected: Sequence[Path]) -> None:
    """Raises CompileError if the depfile would replace an input, another output or a file of the user's."""
    _target(path)
    refuse_inputs([path.name], path.parent, protected)
    real = Path(os.path.realpath(path))
    for content in compare({real.name: ""}, real.parent).replaced.values():
        if not re.match(_DEPFILE, content):
            raise CompileError(handwritten(path))


def watched_inputs(answers: Answers) -> list[Path]:
    """Returns the files that a run read and the folders that it searched. A new file changes its folder's time."""
    folders = []
    for kind, *arguments in answers:
        if kind == "glob":
            folder, pattern = Path(arguments[0]), arguments[1]
            folders += [folder, *sorted(folder.glob("*"))] if pattern.startswith("*/") else [folder]
    return [*files_read(answers), *filter(Path.is_dir, folders)]


def write_depfile(path: Path, inputs: Sequence[str | Path], started: int, transaction: Transaction) -> None:
    """Writes the depfile, with `started`, the start of the run, as its modification time.

    Each input is also a target without a recipe, so that deleting one causes a run and not an error.
    """
    names = [_escaped(_best_name(name, path)) for name in dict.fromkeys(map(os.path.abspath, inputs))]
    rule = " \\\n  ".join([f"{_target(path)}:", *names])
    text = "\n".join([rule, "", *[f"{name}:" for name in names], ""])
    real = Path(os.path.realpath(path))
    transaction.write({real.parent: compare({real.name: text}, real.parent).changed})
    os.utime(real, ns=(started, started))  # an input that was edited during the run is newer


def _best_name(absolute: str, depfile: Path) -> str:
    """Returns an input's absolute path, or its relative one if only that can be spelled for both make and ninja.

    A relative path is used only if the depfile's own is relative, which shows that the build tool has the same working
    folder as this process.
    """
    name = absolute.replace(os.sep, "/")
    if depfile.is_absolute() or not re.search(_UNPORTABLE, name) or os.path.splitdrive(name)[0]:
        return name
    relative = os.path.relpath(absolute)
    return name if re.search(_UNPORTABLE, relative) else f"./{relative}"


def _target(path: Path) -> str:
    """Returns the depfile's path, escaped as the target of a rule. Raises CompileError if it cannot be.

    make takes a target with a `%` for a pattern unless that is escaped, and expanding a wildcard loses the escape.
    """
    name = path.as_posix()
    if "%" not in name:
        return _escaped(name)
    if re.search(_UNPORTABLE, name.replace("%", "_")):
        message = "make cannot read a rule for this path, which has both `%` and another special character"
        hint = "name the depfile by a relative path without them"
        raise CompileError(Diagnostic("unwritable-output", message, Location(str(path)), hint))
    return _portably_escaped(name).replace("%", r"\%")


def _escaped(name: str) -> str:
    """Returns a path as a rule spells it, with a wildcard for each character that has no portable escape."""
    return _portably_escaped(re.sub(_UNPORTABLE, _WILDCARD, name))


def _portably_escaped(name: str) -> str:
    """Escapes the characters that make and ninja escape alike."""
    drive, rest = os.path.splitdrive(name)
    return drive + re.sub(r"[ #:]", r"\\\g<0>", rest).replace("$", "$$")
