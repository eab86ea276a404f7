"""What `schemac aten` and `schemac executorch` share."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from schemac.base.diagnostics import Diagnostic
from schemac.driver.reruns import Job, Product, update


def lists_path(flags: argparse.Namespace) -> Path | None:
    return Path(os.path.realpath(flags.output_dependencies)) if flags.output_dependencies else None


def run_stand_in(
    flags: argparse.Namespace, source: Path, parts: Sequence[str], produce: Callable[[], Product[None]]
) -> tuple[Diagnostic, ...]:
    """A dry run keeps its record beside what it writes, if it writes anything."""
    lists = lists_path(flags)
    folder = Path(flags.install_dir)
    if flags.dry_run:
        if not (written := lists or flags.depfile):
            return produce().diagnostics
        folder = written.parent
    owners = [*([] if flags.dry_run else parts), *([lists.name] if lists else [])]
    settings = {name: value for name, value in vars(flags).items() if not callable(value)}
    # Folders are named as the working folder sees them.
    job = Job(source, None, folder, owners, [settings, Path.cwd()], depfile=flags.depfile, is_stand_in=True)
    return update(job, produce)[0]
