"""Reads lists of records, from the main file and from files that go with it, such as tags.yaml."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from schemac import ir
from schemac.base.diagnostics import CompileError, Diagnostic, Origin
from schemac.context import Context
from schemac.grammar import ParseError
from schemac.loader import values
from schemac.loader.document import YamlDocument
from schemac.loader.formats import Record, TagEntry, structure


def records(
    record: type[Record], items: list[Any], origin: Origin, diagnostics: list[Diagnostic]
) -> Iterator[tuple[Record, Origin]]:
    """Yields a record for each item of a list, with its origin. An item that gives none is reported and skipped."""
    for index, raw in enumerate(items):
        place = Origin(origin.document, (*origin.keys, index))
        if (value := structure(record, raw, place, diagnostics)) is not None:
            yield value, place


def read_list(path: Path, diagnostics: list[Diagnostic]) -> tuple[list[Any], Origin]:
    """Reads a YAML file, and returns its items and its origin. Raises CompileError unless it holds a list."""
    document = YamlDocument(path)
    try:
        return values.items(document.read(diagnostics)), Origin(document)
    except ParseError as error:
        raise CompileError(Diagnostic(error.code, error.message, Origin(document).locate())) from None


def side_file(
    record: type[Record], path: Path | None, diagnostics: list[Diagnostic]
) -> Iterator[tuple[Record, Origin]]:
    """Yields the records of an optional file that goes with the source, each with its origin."""
    if path is not None:
        yield from records(record, *read_list(path, diagnostics), diagnostics)


def read_tags(path: Path | None, context: Context) -> tuple[ir.Tag, ...]:
    """Returns the profile's tags, together with those of the tags.yaml at `path` if there is one."""
    tags = {name: ir.Tag(name) for name in context.profile.tags}
    for entry, origin in side_file(TagEntry, path, context.diagnostics):
        if not entry.desc.strip():
            message = f"the tag `{entry.tag}` has no description"
            context.diagnostics.append(Diagnostic("bad-value", message, origin.locate("desc")))
        tags[entry.tag] = ir.Tag(entry.tag, entry.desc)
    return tuple(tags.values())
