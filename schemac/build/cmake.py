"""The Python half of schemac_add_library. `python -m schemac.build.cmake` prints where the CMake half is."""

import sys
from collections.abc import Iterable
from pathlib import Path

from schemac.diagnostics import CompileError
from schemac.output import write_files


def main(arguments: list[str]) -> int:
    if not arguments:
        print(Path(__file__).parent.parent / "cmake")
        return 0
    try:
        _configure(*map(Path, arguments))
    except CompileError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _configure(source: Path, work: Path, destination: Path) -> None:
    """Writes the sources, the Python package, and `library.cmake`, which describes the units."""
    from schemac.build.toolchain import Flags, portable_capabilities
    from schemac.build.units import generate

    generated = generate(source, work, portable_capabilities(), Flags(), None)
    library, toolchain = generated.result.library, generated.toolchain
    write_files(generated.package, destination / library.name)
    lines = [
        _set("name", [library.name]),
        _set("units", (unit.source for unit in generated.units)),
        *(_set(f"flags_{index}", unit.flags) for index, unit in enumerate(generated.units)),
        _set("includes", generated.include_folders),
        _set("inputs", [source, *(library.folder / path for path in library.python)]),
        _set("cxx_flags", toolchain.cxx_flags),
        _set("cuda_flags", toolchain.cuda_flags),
        _set("link_flags", toolchain.link_flags),
    ]
    write_files({"library.cmake": "\n".join(lines) + "\n"}, work)
    for warning in [*generated.result.diagnostics, *generated.notes]:
        print(warning, file=sys.stderr)


def _set(name: str, values: Iterable[object]) -> str:
    """In brackets, CMake expands nothing."""
    return f"set(schemac_{name} {' '.join(f'[==[{value}]==]' for value in values)})"


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
