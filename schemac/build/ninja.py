"""Compiles and links a library's units with ninja, reusing objects whose inputs have the same content."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import ninja

from schemac.build import failures, fingerprints
from schemac.build.toolchain import cxx
from schemac.build.units import EXTENSION, Generated, Unit

Inputs = dict[str, str | None]
_PROGRESS = "schemac: "


def build_extension(generated: Generated, folder: Path, lock: int, quiet: bool) -> Inputs | None:
    """Builds `folder / EXTENSION`. Returns the fingerprints of what was read, or None if some of it changed meanwhile.

    The compilers inherit `lock`. If this process is killed and they run on, no other build can start in `folder`.
    """
    library = generated.result.library
    objects = {f"{fingerprints.digest(unit)}.o": unit for unit in generated.units}
    (folder / "build.ninja").write_text("\n".join(_rules(objects, generated, folder)) + "\n", encoding="utf-8")
    record = _discard_stale(objects, folder)
    started = time.time_ns()
    log = _run(folder, lock, quiet)
    for name in objects:
        paths = _dependencies(folder / f"{name}.d", library.folder) if (folder / name).exists() else []
        if paths and fingerprints.untouched_since(started, paths):
            record[name] = fingerprints.of_files([*paths, *_shadows(paths, library.folder), folder / name])
        else:
            record.pop(name, None)
    fingerprints.write_record(folder / "objects.json", record)
    if log is not None:
        raise failures.compiler_error(log, generated)
    failures.check_kernels_exist(folder / EXTENSION, library)
    if objects.keys() - record.keys():
        return None
    return {path: each for name in objects for path, each in record[name].items() if not path.startswith(f"{folder}/")}


def _shadows(paths: Sequence[str], folder: Path) -> set[Path]:
    """Where a new header would be found before one that was found in `folder`: beside a file that includes it."""
    own = [Path(path) for path in paths if Path(path).is_relative_to(folder)]
    return {parent / path.relative_to(folder) for parent in {each.parent for each in own} for path in own}


def _discard_stale(objects: Mapping[str, Unit], folder: Path) -> dict[str, Inputs]:
    """ninja goes by modification times, so it is left only objects that are known to be good."""
    record = fingerprints.read_record(folder / "objects.json") or {}
    record = {name: inputs for name, inputs in record.items() if fingerprints.still_hold(inputs)}
    for name in [EXTENSION, *(objects.keys() - record.keys())]:
        (folder / name).unlink(missing_ok=True)
    return record


def _rules(objects: Mapping[str, Unit], generated: Generated, folder: Path) -> Iterator[str]:
    toolchain, library = generated.toolchain, generated.result.library
    # In the YAML's folder, so that paths in the user's flags are relative to it, as all their other paths are.
    yield f"rule run\n  command = cd {_escaped(shlex.quote(str(library.folder)))} && $line\n  description = $what"
    includes = [f"-I{each}" for each in generated.include_folders]
    nvcc = [toolchain.nvcc, f"-ccbin={cxx()[0]}"] if len(cxx()) == 1 else [toolchain.nvcc]
    for name, unit in objects.items():
        compiler = [*nvcc, *toolchain.cuda_flags] if unit.source.suffix == ".cu" else [*cxx(), *toolchain.cxx_flags]
        files = ["-MMD", "-MF", folder / f"{name}.d", "-c", unit.source, "-o", folder / name]
        yield _step(name, [], [*compiler, *includes, *unit.flags, *files], f"compiled {unit.source.name}")
    link = [*cxx(), "-shared", *(folder / name for name in objects), *toolchain.link_flags, "-o", folder / EXTENSION]
    yield _step(EXTENSION, list(objects), link, f"linked {library.name}")


def _step(output: str, inputs: list[str], command: Sequence[object], what: str) -> str:
    line = _escaped(shlex.join(map(str, command)))
    return f"build {output}: run {' '.join(inputs)}\n  line = {line}\n  what = {_escaped(what)}"


def _escaped(text: str) -> str:
    return text.replace("$", "$$").replace("\n", " ")


def _run(folder: Path, lock: int, quiet: bool) -> str | None:
    """What the compilers printed, if they failed."""
    jobs = os.environ.get("MAX_JOBS", "")
    environment = os.environ | {"NINJA_STATUS": f"{_PROGRESS}[%f/%t] ", "LC_MESSAGES": "C"}
    process = subprocess.Popen(
        [f"{ninja.BIN_DIR}/ninja", *(["-j", jobs] if jobs.isdecimal() else [])],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        pass_fds=[lock],
    )
    log = []
    with process:
        for line in process.stdout or ():
            if not line.startswith(_PROGRESS):
                log.append(line)
            elif not quiet:
                print(line, end="", file=sys.stderr, flush=True)
    if process.returncode:
        return "".join(log)
    if not quiet:
        print("".join(log), end="", file=sys.stderr)  # warnings
    return None


def _dependencies(depfile: Path, folder: Path) -> list[str]:
    """The files that a makefile rule lists after its colon."""
    listed = re.split(r"\.o ?:", os.fsdecode(depfile.read_bytes()), maxsplit=1)[-1].replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", listed)
    return [str(folder / re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]
