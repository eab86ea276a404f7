"""What `schemac aten` and `schemac executorch` share. They are stand-ins: each replaces another generator."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from schemac.base.diagnostics import Diagnostic
from schemac.driver.reruns import Job, Product, update


def lists_path(flags: argparse.Namespace) -> Path | None:
    """Returns the real path that --output-dependencies names, or None if the flag is not given."""
    return Path(os.path.realpath(flags.output_dependencies)) if flags.output_dependencies else None


def run_stand_in(
    flags: argparse.Namespace, source: Path, parts: Sequence[str], produce: Callable[[], Product[None]]
) -> tuple[Diagnostic, ...]:
    """Brings a stand-in's outputs up to date, and returns the warnings. `parts` are the owners of its files.

    A dry run leaves the install folder alone. It keeps its record beside the CMake list or the depfile, and keeps none
    if it writes neither.
    """
    lists = lists_path(flags)
    folder = Path(flags.install_dir)
    if flags.dry_run:
        if not (written := lists or flags.depfile):
            return produce().diagnostics
        folder = written.parent
    owners = [] if flags.dry_run else list(parts)
    if lists:
        owners.append(lists.name)
    settings = {name: value for name, value in vars(flags).items() if not callable(value)}
    # The working folder is a setting too, since the paths in the flags may be relative to it.
    job = Job(source, None, folder, owners, [settings, Path.cwd()], depfile=flags.depfile, is_stand_in=True)
    return update(job, produce)[0]
