"""Finds the `#include <...>` lines at the top of a source file that can be precompiled without changing its meaning.

The compiler reads the precompiled headers first, and then the whole source, where it meets the same lines again. So
nothing but comments may come before those lines, and including each header twice must be the same as including it once.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# A backslash could join two lines, so none is accepted.
_COMMENT = r"//[^\n\\]*(?=\n)|/\*[^\\]*?\*/"
_INCLUDE = re.compile(rf"(?>\s+|{_COMMENT})*+#[ \t]*include[ \t]*<([\w./+-]+)>(?>[ \t]+|{_COMMENT})*+\n")
# The headers of C++ have no extension. The others are those of C, OpenMP, the processor and Python.
_STANDARD = re.compile(r"[a-z_]+|(assert|float|limits|math|string|std[a-z]+|omp|immintrin|arm_neon|Python)\.h")


def leading_includes(source: Path, generated: Path, own: Path, pytorch: Sequence[Path]) -> list[str]:
    """Returns the names of the headers to precompile for `source`, or none if they would not include PyTorch's.

    The list ends before the first header that is not standard, generated or PyTorch's, since the user may be editing
    that one. `generated`, `own` and `pytorch` are the folders of generated headers, of the library and of PyTorch.
    """
    names: list[str] = []
    for name in _names_at_top(source):
        if name.endswith(".cpp") and not names and (generated / name).is_file():  # a unit of generated sources
            return leading_includes(generated / name, generated, own, pytorch)
        if (own / name).is_file() or not (_STANDARD.fullmatch(name) or _is_read_once(name, [generated, *pytorch])):
            break
        names.append(name)
    return names if any(not _STANDARD.fullmatch(name) for name in names) else []


def _names_at_top(source: Path) -> Iterator[str]:
    text, position = source.read_text(encoding="utf-8-sig", errors="replace"), 0
    while line := _INCLUDE.match(text, position):
        yield line[1]
        position = line.end()


def _is_read_once(name: str, folders: Sequence[Path]) -> bool:
    """Whether one of `folders` has the header, and it has `#pragma once` or an include guard."""
    header = next((folder / name for folder in folders if (folder / name).is_file()), None)
    guard = rb"(?m)^#pragma once|^#ifndef (\w+_H_?)\n#define \1$"
    return header is not None and re.search(guard, header.read_bytes()) is not None
