"""Builds a library into a Python package."""

import fcntl
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from schemac.build import cuda, fingerprints
from schemac.build.ninja import Inputs, build_extension
from schemac.build.units import EXTENSION, Job, generate
from schemac.diagnostics import CompileError, Diagnostic, Location

_ATTEMPTS = 3


class Built(NamedTuple):
    name: str
    files: dict[str, bytes]  # by their names in the package
    inputs: Inputs  # the user's files that it was made from
    gpus: list[str] | None  # None if they do not matter
    warnings: list[str]


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """The system lets the lock go when its last holder ends, however that happens."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def build(job: Job, folder: Path, lock: int, quiet: bool) -> Built:
    """`folder` keeps the generated sources and the objects from one build to the next."""
    for _ in range(_ATTEMPTS):
        started = time.time_ns()
        generated = generate(job, folder / "generated")
        if not quiet:
            sys.stderr.write(generated.note)
        library = generated.result.library
        paths = [job.source, *filter(None, [job.profile]), *(library.folder / path for path in library.python)]
        read = fingerprints.of_files(paths)
        compiled = build_extension(generated, folder, lock, quiet)
        if compiled is not None and fingerprints.untouched_since(started, paths):
            files = {name: text.encode() for name, text in generated.package.items()}
            files[EXTENSION] = (folder / EXTENSION).read_bytes()
            warnings = list(map(str, generated.result.diagnostics))
            gpus = cuda.visible_gpus() if generated.depends_on_gpus else None
            return Built(library.name, files, read | compiled, gpus, warnings)
    message = "the library's files keep changing while it is built"
    raise CompileError(Diagnostic("build-failed", message, Location(str(job.source))))


def write_package(built: Built, package: Path) -> None:
    for name, content in built.files.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).unlink(missing_ok=True)  # not rewritten, since a process may have the old extension mapped
        (package / name).write_bytes(content)
