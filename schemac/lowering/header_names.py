"""The names that the headers of PyTorch, Python and the system take in generated C++.

No rule tells `random`, which libc declares, from `fused`. So these names are listed, as the compiler gives them.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

NAMES_FILE = Path(__file__).parent.parent / "profiles/header-names.toml"
# All of generated C++ includes the first part, ufunc loops the second, and Python bindings the third.
PARTS = ("common", "loops", "python")
# Python's C API, Sleef and Linux's system calls have thousands of names, which are not listed.
_FAMILIES = re.compile(r"(Py|Sleef|SYS)_|Py(?!Torch)[A-Z][a-z]\w*_[A-Z]")
# Nor are x86's vector functions. They are no macros, so they only keep a namespace from having their name.
_INTRINSICS = re.compile(r"_mm\d*_|_m_")


class HeaderNames(NamedTuple):
    object_macros: frozenset[str]  # replaced wherever they stand
    function_macros: frozenset[str]  # replaced only before `(`
    global_names: frozenset[str]  # functions, types and variables, which a namespace cannot share a name with

    def replaces(self, name: str) -> bool:
        return name in self.object_macros or is_of_a_family(name)

    def replaces_call(self, name: str) -> bool:
        return name in self.function_macros or self.replaces(name)

    def takes_namespace(self, name: str) -> bool:
        return name in self.global_names or self.replaces(name) or is_intrinsic(name)


def is_of_a_family(name: str) -> bool:
    return _FAMILIES.match(name) is not None


def is_intrinsic(name: str) -> bool:
    return _INTRINSICS.match(name) is not None


@cache
def header_names(*parts: str) -> HeaderNames:
    """The names that any of these parts takes."""
    tables = _tables()
    texts = [" ".join([tables[part][field] for part in parts]) for field in HeaderNames._fields]
    return HeaderNames(*[frozenset(text.split()) for text in texts])


@cache
def _tables() -> dict[str, dict[str, str]]:
    return tomllib.loads(NAMES_FILE.read_text(encoding="utf-8"))
