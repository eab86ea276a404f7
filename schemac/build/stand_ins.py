"""Empty stand-ins for PyTorch's shared libraries, which make linking several times as quick.

The linker spends most of its time reading their symbols, but an extension only needs their names from it. The loader
finds each symbol in the real library of that name.
"""

import os
import subprocess
import sys
from pathlib import Path

from schemac.base.records import read_record, write_record
from schemac.build import fingerprints
from schemac.build.toolchain import cxx
from schemac.build.units import BuildPlan

_LIBRARIES = ("c10", "torch_cpu", "torch_python")


def linked_to_stand_ins(plan: BuildPlan, folder: Path) -> BuildPlan:
    """Returns a plan that links the stand-ins, which it makes in `folder`.

    The plan must link nothing of the user's, as the real libraries decide which members of an archive are needed.
    """
    flags = plan.toolchain.link_flags
    if sys.platform != "linux" or plan.toolchain.nvcc or "-ltorch_cpu" not in flags:
        return plan
    if not _are_made(folder):
        return plan  # the build will say what is wrong with the compiler
    own = {f"-l{name}": f"-Wl,--push-state,--no-as-needed,-l{name},--pop-state" for name in _LIBRARIES}
    flags = [f"-L{folder}", *(own.get(flag, flag) for flag in flags)]
    return plan._replace(toolchain=plan.toolchain._replace(link_flags=flags))


def _are_made(folder: Path) -> bool:
    """Links the empty libraries unless `folder` has them intact, and returns whether it has them now."""
    record = read_record(folder / "record")
    if record and fingerprints.still_hold(record):
        return True
    folder.mkdir(exist_ok=True)
    libraries = [folder / f"lib{name}.so" for name in _LIBRARIES]
    try:
        for library in libraries:
            flags = ["-shared", "-nostdlib", f"-Wl,-soname,{library.name}", "-x", "c++", os.devnull, "-o", str(library)]
            subprocess.run([*cxx(), *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    write_record(folder / "record", fingerprints.of_files(libraries))
    return True
