"""Asks the compiler which names the installed headers take.

`python -m tests.passes.header_names` adds those that schemac/profiles/header-names.toml lacks.
"""

import re
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import schemac
from harness import toolchain
from schemac.lowering.header_names import NAMES_FILE, HeaderNames, header_names, is_intrinsic, is_of_a_family
from schemac.lowering.names import CPP_KEYWORDS, is_implementation_name

INCLUDE = Path(schemac.__file__).parent / "backends/library/support"
_COMMON = [
    "ATen/TensorIterator.h",
    "ATen/core/Reduction.h",
    "schemac/handle.h",
    "schemac/meta.h",
    "schemac/no_derivative.h",
    "schemac/registry.h",
    "schemac/structured.h",
    "schemac/variants.h",
    "torch/csrc/autograd/autograd_not_implemented_fallback.h",
    "torch/library.h",
]
_LOOPS = ["stub", "formula", "loop", "ufunc_layout", "ufunc_meta", "widen"]
HEADERS = {
    "common": _COMMON,
    "loops": [*_COMMON, *[f"schemac/{name}.h" for name in _LOOPS], "ATen/Dispatch.h", "ATen/native/cpu/Loops.h"],
    "python": ["schemac/python.h"],
}
_PREAMBLE = """\
# Names that the headers of PyTorch, Python and the system take, on Linux.
# schemac/lowering/header_names.py explains them. Written by `python -m tests.passes.header_names`.
"""


def taken_by(headers):
    flags = ["-O1", "-w", *toolchain.VECTOR, f"-I{INCLUDE}", f"-isystem{sysconfig.get_path('include')}"]
    compiler = toolchain.compiler(*flags, "-x", "c++")
    includes = "".join(f"#include <{header}>\n" for header in headers)
    macros = re.findall(r"^#define (\w+)(\(?)(.*)", toolchain.run(*compiler, "-E", "-dM", "-", input=includes), re.M)
    return HeaderNames(
        object_macros=_to_list(name for name, bracket, body in macros if not bracket and body.strip() != name),
        function_macros=_to_list(name for name, bracket, _ in macros if bracket),
        global_names=_refused_namespaces(compiler, toolchain.run(*compiler, "-E", "-P", "-", input=includes)),
    )


def _refused_namespaces(compiler, source):
    """Returns the words of `source` that the compiler refuses as the name of a namespace."""
    words = sorted(_to_list(re.findall(r"\b[A-Za-z_]\w*", source)) - CPP_KEYWORDS)
    trials = source + '\n# 1 "trial"\n' + "".join(f"namespace {word} {{}}\n" for word in words)
    command = [*compiler, "-fpreprocessed", "-fsyntax-only", "-fno-diagnostics-show-caret", "-"]
    errors = subprocess.run(command, input=trials, capture_output=True, text=True).stderr
    return frozenset(words[int(line) - 1] for line in re.findall(r"^trial:(\d+):\d+: error", errors, re.M))


def _to_list(names):
    return frozenset(
        name for name in names if not (is_implementation_name(name) or is_of_a_family(name) or is_intrinsic(name))
    )


def main():
    text, common = _PREAMBLE, HeaderNames(frozenset(), frozenset(), frozenset())
    for part, headers in HEADERS.items():
        names = HeaderNames(*map(frozenset.union, taken_by(headers), header_names(part)))
        text += f"\n[{part}]\n"
        for field, words, shared in zip(HeaderNames._fields, names, common, strict=True):
            text += f"{field} = '''\n{textwrap.fill(' '.join(sorted(words - shared)), 120)}\n'''\n"
        common = names if part == "common" else common
    NAMES_FILE.write_text(text)


if __name__ == "__main__":
    main()
