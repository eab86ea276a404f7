"""The steps that the CMake function `schemac_add_library` runs in Python.

Without arguments, `python -m schemac.build.cmake` prints the folder that holds schemacConfig.cmake.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from schemac.base.diagnostics import CompileError, Diagnostic
from schemac.base.digests import digest
from schemac.base.output import write_files
from schemac.build import fingerprints, isolate
from schemac.driver import reruns


def main(arguments: list[str]) -> int:
    """Runs `configure YAML WORK DESTINATION LANGUAGES` or `check YAML EXTENSION`, and returns the exit status."""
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
    """Raises CompileError if the linked extension lacks a kernel that the YAML file calls for."""
    from schemac.build.failures import check_kernels_exist
    from schemac.driver.compile import analyze

    check_kernels_exist(extension, analyze(source))


def _record_libraries(extension: Path) -> None:
    """Writes a digest of the shared libraries that the extension was linked with into its package."""
    from schemac.build.package import linked_record

    listed = subprocess.run(["ldd", extension], capture_output=True, text=True).stdout
    libraries = fingerprints.of_files(re.findall(r"=> (/.*) \(0x", listed))
    write_files(linked_record(libraries), extension.parent)


def _configure(source: Path, work: Path, destination: Path, languages: list[str]) -> None:
    """Writes the sources, the Python package, and `library.cmake`, which lists the translation units and flags."""
    from schemac.build.toolchain import portable_capabilities
    from schemac.build.units import BuildRequest, plan_build

    # A target may be given another YAML file, and two sources of one library name cannot share a folder.
    sources = work / digest(source)[:8]
    plan = plan_build(BuildRequest(source, portable_capabilities(), allows_cuda="CUDA" in languages), sources)
    library, toolchain = plan.result.library, plan.toolchain
    inputs = [source, *(library.folder / path for path in library.python)]
    package = {f"{library.name}/{path}": text for path, text in plan.package.items()}
    warnings = _write_package(package, destination, source, inputs)
    lines = [
        _set("name", [library.name]),
        _set("units", (unit.source for unit in plan.units)),
        *(_set(f"flags_{index}", unit.flags) for index, unit in enumerate(plan.units)),
        _set("launcher", isolate.LAUNCHER),
        _set("includes", plan.include_folders),
        _set("inputs", inputs),
        _set("cxx_flags", toolchain.cxx_flags),
        _set("cuda_flags", toolchain.cuda_flags),
        _set("link_flags", toolchain.link_flags),
    ]
    write_files({"library.cmake": "\n".join(lines) + "\n"}, work)
    sys.stderr.write(plan.note)
    for warning in (*plan.result.diagnostics, *warnings):
        print(warning, file=sys.stderr)


def _write_package(files: dict[str, str], folder: Path, source: Path, inputs: list[Path]) -> tuple[Diagnostic, ...]:
    """Writes the Python package into `folder`, and returns the warnings.

    It takes the same care over existing files as `compile`, since in an in-source build `folder` holds the user's own.
    """
    product = reruns.Product(None, [reruns.Output("package", folder, files)], (), inputs)
    return reruns.update(reruns.Job(source, None, folder, ["package"], settings=files), lambda: product)[0]


def _set(name: str, values: Iterable[object]) -> str:
    """Returns a CMake command that sets `schemac_<name>` to a list. CMake expands nothing in bracket arguments."""
    return f"set(schemac_{name} {' '.join(f'[==[{value}]==]' for value in values)})"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
