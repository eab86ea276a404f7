"""Generates a library's sources, and divides them into the units that are compiled."""

import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from schemac import ir
from schemac.build.toolchain import Flags, Toolchain, capability_flags
from schemac.compiler import Result, compile
from schemac.diagnostics import CompileError, Diagnostic, Location
from schemac.output import write_files

BACKENDS = ("cpp", "cpu", "cuda", "registration", "python", "pyi")
EXTENSION = "_C" + sysconfig.get_config_var("EXT_SUFFIX")
# Reading ATen's headers is most of the work, so files share a unit. A large library still gets several.
_UFUNCS_PER_UNIT = 6


class Unit(NamedTuple):
    source: Path
    flags: Sequence[str] = ()


class Generated(NamedTuple):
    source: Path
    result: Result
    toolchain: Toolchain
    units: list[Unit]  # in the order of linking
    include_folders: list[Path]

    @property
    def notes(self) -> list[str]:
        why = self.toolchain.why_no_cuda
        return [f"schemac: building without CUDA, as {why}"] if why else []

    @property
    def package(self) -> dict[str, str]:
        """The files of the Python package, by their names in it."""
        prefix, files = f"{self.result.library.name}/", self.result.files.items()
        return {path.removeprefix(prefix): text for path, text in files if path.endswith((".py", ".pyi", "/py.typed"))}


def generate(source: Path, folder: Path, capabilities: Sequence[str], flags: Flags, profile: Path | None) -> Generated:
    result = compile(source, BACKENDS, folder, profile=profile)
    library = result.library
    _check_exist([library.folder / path for path in library.sources + library.headers], source)
    own = [library.folder / path for path in library.sources]
    cuda = [path for path in own if path.suffix == ".cu"] + [
        folder / path for path in result.files if path.endswith(".cu")
    ]
    wants_cuda = bool(cuda) or any(key.endswith("CUDA") for each in library.operators for key in each.keys)
    toolchain = Toolchain(flags, wants_cuda)
    # With this flag, ATen's helpers include only the operators that they use.
    module = _joined(folder, "module.cpp", [f"{library.name}/Bindings.cpp", f"{library.name}/Register.cpp"])
    units = [Unit(module, ["-DAT_PER_OPERATOR_HEADERS"]), *(Unit(path) for path in own if path not in cuda)]
    units += map(Unit, cuda if toolchain.nvcc else [])
    # Of the copies of an inline function the linker takes the first, so the most portable code comes first.
    for capability in capabilities:
        units += _loops(library, folder, capability, with_stubs=capability == capabilities[0])
    return Generated(source, result, toolchain, units, [folder, library.folder])


def _loops(library: ir.Library, folder: Path, capability: str, with_stubs: bool) -> Iterator[Unit]:
    kinds = ["UfuncCPU", "UfuncCPUKernel"] if with_stubs else ["UfuncCPUKernel"]
    for start in range(0, len(library.ufuncs), _UFUNCS_PER_UNIT):
        ufuncs = library.ufuncs[start : start + _UFUNCS_PER_UNIT]
        paths = [f"{library.name}/{kind}_{each.name}.cpp" for kind in kinds for each in ufuncs]
        yield Unit(_joined(folder, f"loops{start}_{capability}.cpp", paths), capability_flags(capability))


def _joined(folder: Path, name: str, paths: Sequence[str]) -> Path:
    write_files({name: "".join(f"#include <{path}>\n" for path in paths)}, folder)
    return folder / name


def _check_exist(paths: Sequence[Path], source: Path) -> None:
    if missing := [path for path in paths if not path.is_file()]:
        text = source.read_text(errors="replace")
        places = [Location.in_text(str(source), text, max(0, text.find(path.name))) for path in missing]
        raise CompileError(
            *(
                Diagnostic("unreadable-file", f"there is no file `{path}`", place)
                for path, place in zip(missing, places, strict=True)
            )
        )
