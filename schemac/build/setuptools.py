"""Ships a library as a wheel that needs neither a compiler nor schemac to run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError as SetupError

from schemac.build import fingerprints, package
from schemac.build.toolchain import Flags, identity, portable_capabilities
from schemac.build.units import Job
from schemac.compiler import analyze
from schemac.diagnostics import CompileError


def setup_keywords(
    source: str | os.PathLike[str],
    *,
    cxx_flags: Sequence[str] = (),
    cuda_flags: Sequence[str] = (),
    link_flags: Sequence[str] = (),
    profile: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Keywords for `setuptools.setup`. The wheel holds one package, which has the library's name."""
    try:
        library = analyze(source, profile=profile)
    except CompileError as error:
        raise SystemExit(str(error)) from None

    flags = Flags.of(cxx_flags, cuda_flags, link_flags)
    job = Job(Path(source).resolve(), portable_capabilities(), flags, Path(profile).resolve() if profile else None)

    class BuildLibrary(build_ext):
        def run(self) -> None:
            if self.inplace or self.editable_mode:
                raise SetupError("a library cannot be built in place; while you work on it, use `schemac.load`")
            if library.name in (self.distribution.packages or ()):
                raise SetupError(f"the package `{library.name}` is generated, so your own needs another name")
            super().run()

        def build_extension(self, extension: Extension) -> None:
            if extension.name != f"{library.name}._C":
                return super().build_extension(extension)
            folder = Path(self.build_temp).resolve() / f"{library.name}-{fingerprints.digest(identity())}"
            with package.locked(folder) as lock:
                try:
                    built = package.build(job, folder, lock, quiet=False)
                except CompileError as error:
                    raise SetupError(str(error)) from None
            return package.write_package(built, Path(self.build_lib) / library.name)

    # Listing these as sources puts them in an sdist.
    own_files = [str(library.folder / path) for path in library.headers + library.sources + library.python]
    release = ".".join(torch.__version__.split(".")[:2])
    return {
        "ext_modules": [
            Extension(f"{library.name}._C", [str(source), *own_files, *filter(None, [profile and str(profile)])])
        ],
        "cmdclass": {"build_ext": BuildLibrary},
        "install_requires": [f"torch=={release}.*"],  # libtorch's C++ interface holds for one release
        "packages": [],
    }
