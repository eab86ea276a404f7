"""The inputs of a target's loader: the file that a compile starts from, and the caller's choices."""

from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from schemac.base.diagnostics import CompileError, Diagnostic, Origin
from schemac.loader.document import YamlDocument
from schemac.loader.formats import LibraryFile, structure

OptionsT = TypeVar("OptionsT")
ProfileT = TypeVar("ProfileT")


class Source(NamedTuple):
    """A YAML file that has been read into plain lists, dicts and strings."""

    path: Path
    content: Any
    origin: Origin
    diagnostics: list[Diagnostic]  # of this run, so far

    @classmethod
    def read(cls, path: Path, is_ignored: bool = False) -> "Source":
        """Reads the file. With `is_ignored` it must exist, but counts as an empty list."""
        document, diagnostics = YamlDocument(path), list[Diagnostic]()
        return cls(path, [] if is_ignored else document.read(diagnostics), Origin(document), diagnostics)

    def top_level(self) -> tuple[LibraryFile, Origin]:
        """Returns the file's keys, and the place of its list of operators. The file may also be that list alone."""
        if isinstance(self.content, list):
            return LibraryFile(self.content), self.origin
        file = structure(LibraryFile, self.content, self.origin, self.diagnostics)
        if file is None:
            raise CompileError(*self.diagnostics)
        return file, Origin(self.origin.document, ("operators",))


class Request(NamedTuple, Generic[OptionsT, ProfileT]):
    """The argument of a target's loader."""

    source: Source
    options: OptionsT
    profile: type[ProfileT]
    backends: frozenset[str]  # the names of the backends that will run, since some need further inputs
    support: Path  # the folder of the target's fixed C++

    def context_fields(self) -> dict[str, Any]:
        """Returns the fields that the context of every target takes from the request."""
        return {
            "source": self.source.path,
            "origin": self.source.origin,
            "diagnostics": self.source.diagnostics,
            "options": self.options,
            "backends": self.backends,
            "support": self.support,
        }
