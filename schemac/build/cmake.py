"""The Python half of schemac_add_library. `python -m schemac.build.cmake` prints where the CMake half is."""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from schemac.build import fingerprints, isolate
from schemac.diagnostics import CompileError
from schemac.output import write_files


def main(arguments: list[str]) -> int:
    if not arguments:
        print(Path(__file__).parent.parent / "cmake")
        return 0
    step, source, *others = arguments
    try:
        if step == "check":
            _check(Path(source), Path(others[0]))
            _record_libraries(Path(others[0]))
        else:
            _configure(Path(source), Path(others[0]), Path(others[1]), languages=others[2].split(";"))
    except CompileError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _check(source: Path, extension: Path) -> None:
    from schemac.build.failures import check_kernels_exist
    from schemac.compiler import analyze

    check_kernels_exist(extension, analyze(source))


def _record_libraries(extension: Path) -> None:
    """Tells the package which shared libraries the target was linked with."""
    from schemac.build.package import linked_record

    listed = subprocess.run(["ldd", extension], capture_output=True, text=True).stdout
    libraries = fingerprints.of_files(re.findall(r"=> (/.*) \(0x", listed))
    write_files(linked_record(libraries), extension.parent)


def _configure(source: Path, work: Path, destination: Path, languages: list[str]) -> None:
    """Writes the sources, the Python package, and `library.cmake`, which describes the units."""
    from schemac.build.toolchain import portable_capabilities
    from schemac.build.units import Job, generate

    generated = generate(Job(source, portable_capabilities(), allows_cuda="CUDA" in languages), work)
    library, toolchain = generated.result.library, generated.toolchain
    write_files(generated.package, destination / library.name)
    lines = [
        _set("name", [library.name]),
        _set("units", (unit.source for unit in generated.units)),
        *(_set(f"flags_{index}", unit.flags) for index, unit in enumerate(generated.units)),
        _set("launcher", isolate.LAUNCHER),
        _set("includes", generated.include_folders),
        _set("inputs", [source, *(library.folder / path for path in library.python)]),
        _set("cxx_flags", toolchain.cxx_flags),
        _set("cuda_flags", toolchain.cuda_flags),
        _set("link_flags", toolchain.link_flags),
    ]
    write_files({"library.cmake": "\n".join(lines) + "\n"}, work)
    sys.stderr.write(generated.note)
    for warning in generated.result.diagnostics:
        print(warning, file=sys.stderr)


def _set(name: str, values: Iterable[object]) -> str:
    """In brackets, CMake expands nothing."""
    return f"set(schemac_{name} {' '.join(f'[==[{value}]==]' for value in values)})"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
