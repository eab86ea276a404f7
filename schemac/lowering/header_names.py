"""The names that the headers of PyTorch, Python and the system already use in generated C++.

No rule can tell a name such as `random`, which libc declares, from a free one such as `fused`. The names are therefore
listed in a file, which is made by asking a C++ compiler.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

NAMES_FILE = Path(__file__).parent.parent / "profiles/header-names.toml"
# The parts of that file: the headers that all generated C++ includes, those of ufunc loops, and those of bindings.
PARTS = ("common", "loops", "python")
# Python's C API, Sleef and Linux's system calls have thousands of names, which are not listed.
_FAMILIES = re.compile(r"(Py|Sleef|SYS)_|Py(?!Torch)[A-Z][a-z]\w*_[A-Z]")
# Nor are x86's vector functions. They are not macros, so they clash only with the name of a namespace.
_INTRINSICS = re.compile(r"_mm\d*_|_m_")


class HeaderNames(NamedTuple):
    """The macros and global names that a set of headers defines."""

    object_macros: frozenset[str]  # replaced wherever they stand
    function_macros: frozenset[str]  # replaced only before `(`
    global_names: frozenset[str]  # functions, types and variables, which a namespace cannot share a name with

    def replaces(self, name: str) -> bool:
        """Whether the preprocessor may replace a name wherever it stands."""
        return name in self.object_macros or is_of_a_family(name)

    def replaces_call(self, name: str) -> bool:
        """Whether the preprocessor may replace a name that is followed by `(`, as a function's is."""
        return name in self.function_macros or self.replaces(name)

    def takes_namespace(self, name: str) -> bool:
        """Whether a global namespace of this name would clash with the headers."""
        return name in self.global_names or self.replaces(name) or is_intrinsic(name)


def is_of_a_family(name: str) -> bool:
    """Whether a name has the prefix of Python's C API, Sleef or the system calls, and so counts as a macro."""
    return _FAMILIES.match(name) is not None


def is_intrinsic(name: str) -> bool:
    return _INTRINSICS.match(name) is not None


@cache
def header_names(*parts: str) -> HeaderNames:
    """Returns the names that the headers of any of these `PARTS` use."""
    tables = _tables()
    texts = [" ".join([tables[part][field] for part in parts]) for field in HeaderNames._fields]
    return HeaderNames(*[frozenset(text.split()) for text in texts])


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(NAMES_FILE.read_text(encoding="utf-8"))
