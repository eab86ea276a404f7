"""Compiles and links a library's translation units with ninja, reusing objects whose inputs have the same content."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import ninja
import torch

from schemac.base.digests import digest
from schemac.base.records import read_record, write_record
from schemac.build import failures, fingerprints, isolate
from schemac.build.locations import EXTENSION
from schemac.build.toolchain import cxx
from schemac.build.units import BuildPlan, Unit

Inputs = dict[str, str | None]  # the fingerprints of files, by their paths
_PROGRESS = "schemac: "
_LINKER_TRACE = f"{EXTENSION}.trace"
_TORCH = tuple(f"{os.path.dirname(path)}/" for path in (torch.__file__, os.path.realpath(torch.__file__)))
# ninja and the shell of each step hold the build's lock as descriptor 9, so no other build starts while a compiler
# outlives this process. The compiler gets neither the lock nor ninja's pipe, which a daemon that it starts would keep.
_WITH_LOCK_FROM_STDIN = ("/bin/sh", "-c", 'exec "$@" 9<&0', "sh")
_STEP = "(exec 9<&-; cd {folder} && $line) >$out.log 2>&1; status=$$?; cat $out.log; rm $out.log; exit $$status"


class Read(NamedTuple):
    """The fingerprints of the files that the compilers and the linker read, except PyTorch's and generated ones."""

    sources: Inputs
    libraries: Inputs


def build_extension(plan: BuildPlan, folder: Path, lock: int, quiet: bool) -> Read | None:
    """Builds `folder / EXTENSION`, and returns the files that were read, or None if one changed during the build.

    `lock` is the file descriptor of the folder's lock, which the caller holds. Raises CompileError if the build fails.
    """
    library = plan.result.library
    objects = {f"{digest(unit)}.o": unit for unit in plan.units}
    (folder / "build.ninja").write_text("\n".join(_rules(objects, plan, folder)) + "\n", encoding="utf-8")
    _discard_stale(objects, folder)
    started = time.time_ns()
    log = _run(folder, lock, quiet)
    record = {name: inputs for name in objects if (inputs := _object_inputs(folder / name, library.folder, started))}
    write_record(folder / "objects.record", record)
    if log is not None:
        raise failures.compiler_error(log, plan)
    failures.check_kernels_exist(folder / EXTENSION, library)
    libraries = fingerprints.of_files(_linked_files(plan, folder))
    if objects.keys() - record.keys() or not fingerprints.untouched_since(started, libraries):
        return None
    compiled = {path: fingerprint for inputs in record.values() for path, fingerprint in inputs.items()}
    return Read({path: compiled[path] for path in compiled if not path.startswith(f"{folder}/")}, libraries)


def _object_inputs(target: Path, library_folder: Path, started: int) -> Inputs | None:
    """Returns the fingerprints that must hold for an object file to be reused, or None if it must not be."""
    if not target.exists():
        return None
    depfile = Path(f"{target}.d")
    paths = [path for path in _dependencies(depfile, library_folder) if not path.startswith(_TORCH)]
    inputs = fingerprints.of_files([*paths, *sorted(_shadows(paths, library_folder)), target, depfile])
    return inputs if paths and fingerprints.untouched_since(started, paths) else None


def _shadows(paths: Sequence[str], folder: Path) -> set[Path]:
    """Returns the paths at which a new header would hide one of `paths` that was found in `folder`.

    A compiler looks for a quoted include beside the file that includes it, before it looks in the include folders.
    """
    installed = tuple(f"{root}/" for root in ("/usr", sys.prefix, sys.base_prefix) if not folder.is_relative_to(root))
    own = [Path(path) for path in paths if Path(path).is_relative_to(folder) and not path.startswith(installed)]
    return {parent / path.relative_to(folder) for parent in {file.parent for file in own} for path in own}


def _linked_files(plan: BuildPlan, folder: Path) -> list[Path]:
    """Returns the libraries and objects that the linker found, and other files that its flags name, such as scripts."""
    traced = os.fsdecode((folder / _LINKER_TRACE).read_bytes()).splitlines()
    names = [re.sub(r"\([^/]*\)$", "", line) for line in traced]  # some linkers write `archive(member)`
    names += [word for flag in plan.toolchain.link_flags for word in re.split("[,=@]", flag)]
    paths = dict.fromkeys(plan.result.library.folder / name for name in names)
    return [path for path in paths if os.path.isfile(path) and not str(path).startswith((f"{folder}/", *_TORCH))]


def _discard_stale(objects: Mapping[str, Unit], folder: Path) -> None:
    """Removes the extension, and each object file that is no longer needed or whose inputs have changed.

    ninja goes by modification times, so it must find only objects that are known to be good.
    """
    record = read_record(folder / "objects.record") or {}
    good = {name for name in objects if name in record and fingerprints.still_hold(record[name])}
    for path in [folder / EXTENSION, *folder.glob("*.o"), *folder.glob("*.o.d")]:
        if path.name.removesuffix(".d") not in good:
            path.unlink(missing_ok=True)


def _rules(objects: Mapping[str, Unit], plan: BuildPlan, folder: Path) -> Iterator[str]:
    """Yields the statements of `build.ninja`: one rule, a step for each translation unit, and a step that links."""
    toolchain, library = plan.toolchain, plan.result.library
    # Steps run in the YAML's folder, so that paths in the user's flags are relative to it, like those in the YAML.
    command = _STEP.format(folder=_escaped(shlex.quote(str(library.folder))))
    yield f"rule run\n  command = {command}\n  description = $what"
    includes = [f"-I{include}" for include in plan.include_folders]
    nvcc = [toolchain.nvcc, f"-ccbin={cxx()[0]}"] if len(cxx()) == 1 else [toolchain.nvcc]
    for name, unit in objects.items():
        launcher = isolate.LAUNCHER if unit.is_isolated else ()
        compiler = [*nvcc, *toolchain.cuda_flags] if unit.source.suffix == ".cu" else [*cxx(), *toolchain.cxx_flags]
        files = ["-MD", "-MF", folder / f"{name}.d", "-c", unit.source, "-o", folder / name]
        line = _shell_line([*launcher, *compiler, *includes, *unit.flags, *files])
        yield _step(name, [], line, f"compiled {unit.source.name}")
    link = [*cxx(), "-shared", *(folder / name for name in objects), *toolchain.link_flags, "-o", folder / EXTENSION]
    line = f"{_shell_line([*link, '-Wl,--trace'])} >{_shell_line([folder / _LINKER_TRACE])}"
    yield _step(EXTENSION, list(objects), line, f"linked {library.name}")


def _step(output: str, inputs: list[str], line: str, what: str) -> str:
    """Returns a ninja statement that makes `output` by running the shell command `line`, and then prints `what`."""
    return f"build {output}: run {' '.join(inputs)}\n  line = {_escaped(line)}\n  what = {_escaped(what)}"


def _shell_line(words: Sequence[object]) -> str:
    return shlex.join(map(str, words))


def _escaped(text: str) -> str:
    return text.replace("$", "$$").replace("\n", " ")


def _run(folder: Path, lock: int, quiet: bool) -> str | None:
    """Runs ninja in `folder`. Returns the output if the build failed, and None if it succeeded."""
    jobs = os.environ.get("MAX_JOBS", "")
    environment = os.environ | {"NINJA_STATUS": f"{_PROGRESS}[%f/%t] ", "LC_MESSAGES": "C"}
    process = subprocess.Popen(
        [*_WITH_LOCK_FROM_STDIN, f"{ninja.BIN_DIR}/ninja", *(["-j", jobs] if jobs.isdecimal() else [])],
        cwd=folder,
        env=environment,
        stdin=lock,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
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
    """Returns the files that a compiler's depfile lists. Relative paths are taken to start at `folder`."""
    listed = re.split(r"\.o ?:", os.fsdecode(depfile.read_bytes()), maxsplit=1)[-1].replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", listed)
    return [str(folder / re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]
