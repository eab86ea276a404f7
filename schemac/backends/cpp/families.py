"""Headers that gather something from every operator, either whole or as one small header for each name."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from schemac.backends.cpp.declarations import Declarations
from schemac.context import Context
from schemac.lowering.cpp_code import in_namespace
from schemac.lowering.cpp_literals import include
from schemac.output import File

Operators = Sequence[Declarations]
# The C++ namespace of some declarations, which is empty where the template opens it, and their text.
Blocks = list[tuple[str, str]]


class Body:
    """Gathers blocks by namespace. Kept as thousands of small strings, they would double the peak memory."""

    def __init__(self) -> None:
        self._by_namespace: defaultdict[str, bytearray] = defaultdict(bytearray)
        self._declared: set[tuple[str, str]] = set()

    def add(self, blocks: Blocks) -> "Body":
        for block in blocks:
            namespace, text = block
            if not namespace:
                self._by_namespace[""] += f"{text}\n\n".encode() if text else b""
            elif block not in self._declared:  # operators may share a kernel
                self._declared.add(block)
                self._by_namespace[namespace] += f"{text}\n".encode()
        return self

    def take(self) -> str:
        """The text, after which this is empty."""
        self._declared.clear()
        texts = [(name, self._by_namespace.pop(name).decode().rstrip()) for name in list(self._by_namespace)]
        return "\n\n".join([in_namespace(name, text) if name else text for name, text in texts])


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
        self._body = Body()
        self._parts: list[str] = []

    def add(self, root: str, operators: Operators) -> Iterator[File]:
        """`spell` gives None where the name has no header in this family."""
        blocks = self._spell(operators)
        if blocks is None:
            return
        if self._part is None:
            self._body.add(blocks)
            return
        includes, body = self._needs(root, operators), Body().add(blocks).take()
        file = self._context.render(self._part, name=root, includes=includes, body=body, **self._values)
        self._parts.append(file.path)
        yield file

    def finish(self) -> File:
        includes = "\n".join(map(include, self._parts)) if self._part else self._needs("", ())
        return self._context.render(self._whole, includes=includes, body=self._body.take(), **self._values)
