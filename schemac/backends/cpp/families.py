"""Headers that gather something from every operator, either whole or as one small header for each name."""

from collections.abc import Callable, Iterator, Sequence

from schemac.backends.cpp.declarations import Declarations
from schemac.backends.cpp.order import Rank
from schemac.context import Context
from schemac.lowering.cpp_code import in_namespace
from schemac.lowering.cpp_literals import include
from schemac.output import File

Operators = Sequence[Declarations]
# The rank of some declarations, their C++ namespace, which is empty where the template opens it, and their text.
Blocks = list[tuple[Rank, str, str]]


def arranged(blocks: Blocks) -> str:
    """The text of the blocks, by namespace and then by rank. A kernel that operators share is declared once."""
    by_namespace: dict[str, list[str]] = {}
    for _, namespace, text in sorted(blocks):
        if text:
            by_namespace.setdefault(namespace, []).append(text)
    return "\n\n".join(
        [
            in_namespace(namespace, "\n".join(dict.fromkeys(texts))) if namespace else "\n\n".join(texts)
            for namespace, texts in by_namespace.items()
        ]
    )


class HeaderFamily:
    """`whole` and `part` name outputs in the profile. Without a part, all goes into the whole."""

    def __init__(
        self,
        whole: str,
        part: str | None,
        spell: Callable[[Operators], Blocks | None],
        context: Context,
        needs: Callable[[str, Operators], str] = lambda root, operators: "",
        **values: str,
    ) -> None:
        self._whole, self._part, self._spell, self._needs = whole, part, spell, needs
        self._context, self._values = context, values
        self._blocks: Blocks = []
        self._parts: list[str] = []

    def add(self, root: str, operators: Operators) -> Iterator[File]:
        """`spell` gives None where the name has no header in this family."""
        blocks = self._spell(operators)
        if blocks is None:
            return
        if self._part is None:
            self._blocks += blocks
            return
        includes, body = self._needs(root, operators), arranged(blocks)
        file = self._context.render(self._part, name=root, includes=includes, body=body, **self._values)
        self._parts.append(file.path)
        yield file

    def finish(self) -> File:
        includes = "\n".join(map(include, self._parts)) if self._part else self._needs("", ())
        body, self._blocks = arranged(self._blocks), []
        return self._context.render(self._whole, includes=includes, body=body, **self._values)
