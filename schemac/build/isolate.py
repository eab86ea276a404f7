"""Keeps code that is built for one instruction set from running on processors that lack it.

`python -m schemac.build.isolate COMPILER ARGUMENTS...` runs a compiler. If the arguments have `-DCPU_CAPABILITY=AVX2`
or `-DCPU_CAPABILITY=AVX512`, it then makes two changes to the object file:

- Its initializers and finalizers move to sections that the loader ignores. schemac/stub.h runs them before the first
  loop, if the processor has the set.
- Its copies of inline functions, templates and vtables get names of their own, so that no linker gives them to other
  code. Variables keep their names, so an inline variable is still one object.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

LAUNCHER = (sys.executable, "-I", __file__)  # by its path, so that it starts quickly in any folder
_CAPABILITY = re.compile(r"-DCPU_CAPABILITY=(AVX2|AVX512)")
_ARRAY_SECTION = re.compile(r"\] (\.(init|fini)_array\S*)")
_DEFINED_SYMBOL = re.compile(r"^ *\d+: \w+ +\w+ (\w+) +(\w+) +\w+ +\d+ (\S+)$", re.MULTILINE)


def main(command: list[str]) -> int:
    """Runs a compiler's command line, isolates its object file if that is needed, and returns the exit status."""
    capabilities = [match[1] for match in map(_CAPABILITY.fullmatch, command) if match]
    if not command or (capabilities and not {"-c", "-o"} <= set(command[:-1])):
        print("usage: python -m schemac.build.isolate COMPILER FLAGS... -c SOURCE -o OBJECT", file=sys.stderr)
        return 2
    try:
        if capabilities:
            _compile_isolated(command, capabilities[-1].lower())
        else:
            subprocess.run(command, check=True)
    except subprocess.CalledProcessError:
        return 1  # the tool has said why
    except OSError as error:
        print(f"schemac: {error}", file=sys.stderr)
        return 1
    return 0


def _compile_isolated(command: list[str], suffix: str) -> None:
    """Compiles an object file and isolates it. `suffix` is the instruction set's name in lower case."""
    target = Path(command[command.index("-o") + 1])
    subprocess.run([*command, "-fno-lto"], check=True)  # only machine code can be edited
    try:
        _isolate(target, suffix)
    except BaseException:
        target.unlink()  # or the next build would link it as it is
        raise


def _isolate(target: Path, suffix: str) -> None:
    """Renames an object file's sections of initializers and finalizers, and the symbols of its shared code."""
    listing = subprocess.check_output(["readelf", "--wide", "--sections", "--symbols", target], text=True)
    moves = [
        f"--rename-section={section}=schemac_{kind}_{suffix},alloc,load,data,contents"
        for section, kind in dict(_ARRAY_SECTION.findall(listing)).items()
    ]
    shared = {name for kind, binding, name in _DEFINED_SYMBOL.findall(listing) if _is_shared_code(kind, binding, name)}
    if not (moves or shared):  # a formula's kernel has neither
        return
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{name} {name}.{suffix}\n" for name in shared)
        renames.flush()
        subprocess.run(["objcopy", *moves, f"--redefine-syms={renames.name}", target], check=True)


def _is_shared_code(kind: str, binding: str, name: str) -> bool:
    """Whether an ELF symbol names code of which the linker keeps one copy for all object files."""
    if binding == "WEAK":
        return kind == "FUNC" or name.startswith(("_ZTV", "_ZTT", "_ZTC"))  # or the tables of virtual functions
    # The linker keeps or drops a class's constructors, or its destructors, as a group that such a symbol names.
    return kind == "NOTYPE" and binding == "LOCAL" and name.startswith("_Z")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
