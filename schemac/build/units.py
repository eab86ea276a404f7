"""Generates a library's sources, and divides them into the units that are compiled."""

import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from schemac.build.toolchain import capability_flags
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
    units: list[Unit]  # in the order of linking
    include_folders: list[Path]

    @property
    def package(self) -> dict[str, str]:
        """The files of the Python package, by their names in it."""
        prefix, files = f"{self.result.library.name}/", self.result.files.items()
        return {path.removeprefix(prefix): text for path, text in files if path.endswith((".py", ".pyi", "/py.typed"))}


def generate(
    source: Path, folder: Path, capabilities: Sequence[str], with_cuda: bool, profile: Path | None
) -> Generated:
    result = compile(source, BACKENDS, folder, profile=profile)
    library = result.library
    own = [library.folder / path for path in library.sources if with_cuda or not path.endswith(".cu")]
    _check_exist([*own, *(library.folder / path for path in library.headers)], source)
    name, ufuncs = library.name, [ufunc.name for ufunc in library.ufuncs]
    joined = {"module.cpp": [f"{name}/Bindings.cpp", f"{name}/Register.cpp"]}
    # With this flag, ATen's helpers include only the operators that they use.
    units = [Unit(folder / "module.cpp", ["-DAT_PER_OPERATOR_HEADERS"]), *map(Unit, own)]
    # Of the copies of an inline function the linker takes the first, so the most portable code comes first.
    for capability in capabilities:
        kinds = ["UfuncCPU", "UfuncCPUKernel"] if capability == capabilities[0] else ["UfuncCPUKernel"]
        for start in range(0, len(ufuncs), _UFUNCS_PER_UNIT):
            unit = f"loops{start}_{capability}.cpp"
            joined[unit] = [
                f"{name}/{kind}_{each}.cpp" for kind in kinds for each in ufuncs[start : start + _UFUNCS_PER_UNIT]
            ]
            units.append(Unit(folder / unit, capability_flags(capability)))
        if capability == capabilities[0] and with_cuda:
            units += [Unit(folder / f"{name}/UfuncCUDA_{each}.cu") for each in ufuncs]
    write_files({unit: "".join(f"#include <{path}>\n" for path in paths) for unit, paths in joined.items()}, folder)
    return Generated(source, result, units, [folder, library.folder])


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
