"""Builds a library into a Python package."""

import fcntl
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from schemac.build import fingerprints
from schemac.build.ninja import Inputs, build_extension
from schemac.build.toolchain import Flags
from schemac.build.units import EXTENSION, generate
from schemac.diagnostics import CompileError, Diagnostic, Location

_ATTEMPTS = 3


class Built(NamedTuple):
    name: str
    files: dict[str, bytes]  # by their names in the package
    inputs: Inputs  # the user's files that it was made from
    warnings: list[str]


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """The system lets the lock go when its last holder ends, however that happens."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def build(
    source: Path, folder: Path, lock: int, capabilities: Sequence[str], flags: Flags, profile: Path | None, quiet: bool
) -> Built:
    """`folder` keeps the generated sources and the objects from one build to the next."""
    for _ in range(_ATTEMPTS):
        before = fingerprints.of_files(filter(None, [source, profile]))
        generated = generate(source, folder / "generated", capabilities, flags, profile)
        if not quiet:
            sys.stderr.writelines(f"{note}\n" for note in generated.notes)
        library = generated.result.library
        before |= fingerprints.of_files(library.folder / path for path in library.python)
        compiled = build_extension(generated, folder, lock, quiet)
        if compiled is not None and fingerprints.still_hold(before):
            files = {name: text.encode() for name, text in generated.package.items()}
            files[EXTENSION] = (folder / EXTENSION).read_bytes()
            return Built(library.name, files, before | compiled, list(map(str, generated.result.diagnostics)))
    raise CompileError(
        Diagnostic("build-failed", "the library's files keep changing while it is built", Location(str(source)))
    )


def write_package(built: Built, package: Path) -> None:
    """New files, never the old ones rewritten, since a process may have the old extension mapped."""
    shutil.rmtree(package, ignore_errors=True)
    package.mkdir(parents=True)
    for name, content in built.files.items():
        (package / name).write_bytes(content)
