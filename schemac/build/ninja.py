"""Compiles and links a library's units with ninja, reusing objects whose inputs have the same content."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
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
    objects = {f"{fingerprints.digest(unit)}.o": unit for unit in generated.units}
    (folder / "build.ninja").write_text("\n".join(_rules(objects, generated)) + "\n", encoding="utf-8")
    record = _discard_stale(objects, folder)
    started = time.time_ns()
    log = _run(folder, lock, quiet)
    for name in objects:
        paths = _dependencies(folder / f"{name}.d") if (folder / name).exists() else []
        # The status time, unlike the modification time, cannot be set back.
        if paths and all(os.path.exists(path) and os.stat(path).st_ctime_ns < started for path in paths):
            record[name] = fingerprints.of_files([*paths, folder / name])
        else:
            record.pop(name, None)
    fingerprints.write_record(folder / "objects.json", record)
    if log is not None:
        raise failures.compiler_error(log, generated)
    failures.check_kernels_exist(folder / EXTENSION, generated)
    if objects.keys() - record.keys():
        return None
    return {path: each for name in objects for path, each in record[name].items() if not path.startswith(f"{folder}/")}


def _discard_stale(objects: Mapping[str, Unit], folder: Path) -> dict[str, Inputs]:
    """ninja goes by modification times, so it is left only objects that are known to be good."""
    record = fingerprints.read_record(folder / "objects.json") or {}
    record = {name: inputs for name, inputs in record.items() if fingerprints.still_hold(inputs)}
    for name in [EXTENSION, *(objects.keys() - record.keys())]:
        (folder / name).unlink(missing_ok=True)
    return record


def _rules(objects: Mapping[str, Unit], generated: Generated) -> Iterator[str]:
    toolchain = generated.toolchain
    yield "rule run\n  command = $line\n  description = $what"
    includes = [f"-I{folder}" for folder in generated.include_folders]
    for name, unit in objects.items():
        is_cuda = unit.source.suffix == ".cu"
        compiler = [str(toolchain.nvcc), *toolchain.cuda_flags] if is_cuda else [*cxx(), *toolchain.cxx_flags]
        command = [*compiler, *includes, *unit.flags, "-MMD", "-MF", f"{name}.d", "-c", str(unit.source), "-o", name]
        yield _step(name, [], command, f"compiled {unit.source.name}")
    link = [*cxx(), "-shared", *objects, *toolchain.link_flags, "-o", EXTENSION]
    yield _step(EXTENSION, list(objects), link, f"linked {generated.result.library.name}")


def _step(output: str, inputs: list[str], command: list[str], what: str) -> str:
    line, what = (text.replace("$", "$$").replace("\n", " ") for text in (shlex.join(command), what))
    return f"build {output}: run {' '.join(inputs)}\n  line = {line}\n  what = {what}"


def _run(folder: Path, lock: int, quiet: bool) -> str | None:
    """What the compilers printed, if they failed."""
    jobs = os.environ.get("MAX_JOBS") or str(os.cpu_count())
    environment = os.environ | {"NINJA_STATUS": f"{_PROGRESS}[%f/%t] ", "LC_MESSAGES": "C"}
    process = subprocess.Popen(
        [f"{ninja.BIN_DIR}/ninja", "-j", jobs],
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


def _dependencies(depfile: Path) -> list[str]:
    """The files that a makefile rule lists after its colon."""
    listed = os.fsdecode(depfile.read_bytes()).partition(":")[2].replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", listed)
    return [str(depfile.parent / re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]
