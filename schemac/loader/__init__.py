"""YAML files to IR. Nothing here judges how the parts fit together; the passes do."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from schemac import ir
from schemac.context import Context
from schemac.diagnostics import CompileError, Diagnostic, Origin
from schemac.grammar import ParseError
from schemac.loader import values
from schemac.loader.document import YamlDocument
from schemac.loader.formats import DeprecatedEntry, Entry, LibraryFile, Record, TagEntry, structure
from schemac.loader.operators import to_operator
from schemac.loader.options import apply_options
from schemac.lowering.names import is_free_namespace
from schemac.options import Options
from schemac.profiles import load_profile
from schemac.tree import Tree, find_tree

ATEN = "aten"


def load(source: Path, options: Options) -> tuple[ir.Library, Context]:
    """Read either kind of input. An entry's mistakes are left in the context, so that a run reports all."""
    diagnostics: list[Diagnostic] = []
    document = YamlDocument(source)
    raw = document.read(diagnostics)
    file, origin = _top_level(raw, document, diagnostics)
    entries = list(_records(Entry, file.operators, origin, diagnostics))

    tree = find_tree(source, options)
    name = options.library or file.library or (entries[0][0].func.name.namespace if entries else "")
    is_tree = isinstance(raw, list) and tree.tags is not None and options.library in (None, ATEN)
    is_tree = is_tree and (tree.templates is not None or name in ("", ATEN))
    name = ATEN if is_tree else _checked_name(name, document, diagnostics)
    profile = load_profile("pytorch" if is_tree else "library", options.profile)
    context = Context(source, name, profile, options, tree if is_tree else Tree(), diagnostics, file.headers)
    context.has_lost_entries = len(entries) < len(file.operators)
    apply_options(context)
    context.inputs += [source, *(source.parent / path for path in file.headers + file.sources + file.python)]

    tags = _tags(tree.tags if is_tree or options.tags else None, context)
    tag_names = frozenset(tag.name for tag in tags)
    library = ir.Library(
        name=name,
        operators=tuple([to_operator(entry, place, context, tag_names) for entry, place in entries]),
        tags=tags,
        deprecations=_deprecations(tree.deprecated if is_tree or options.deprecated else None, context),
        headers=file.headers,
        sources=file.sources,
        python=file.python,
        folder=source.parent,
    )
    return library, context


def _top_level(raw: Any, document: YamlDocument, diagnostics: list[Diagnostic]) -> tuple[LibraryFile, Origin]:
    """The file's keys, and the place of its list of operators."""
    if isinstance(raw, list):
        return LibraryFile(raw), Origin(document)
    file = structure(LibraryFile, raw, Origin(document), diagnostics)
    if file is None:
        raise CompileError(*diagnostics)
    return file, Origin(document, ("operators",))


def _checked_name(name: str, document: YamlDocument, diagnostics: list[Diagnostic]) -> str:
    if is_free_namespace(name):
        return name
    message, hint = (
        f"`{name}` cannot name a C++ namespace and a Python module",
        "use letters, digits and `_`, and no keyword or name of PyTorch's",
    )
    if not name:
        message = "this library has no name"
        hint = "give `library` in the file or as an option, or give the operators a namespace"
    diagnostics.append(Diagnostic("library-name", message, Origin(document).locate("library"), hint))
    return "unnamed"


def _records(
    record: type[Record], items: list[Any], origin: Origin, diagnostics: list[Diagnostic]
) -> Iterator[tuple[Record, Origin]]:
    for index, raw in enumerate(items):
        place = Origin(origin.document, (*origin.keys, index))
        if (value := structure(record, raw, place, diagnostics)) is not None:
            yield value, place


def _side_file(record: type[Record], path: Path | None, context: Context) -> Iterator[tuple[Record, Origin]]:
    if path is None:
        return
    context.inputs.append(path)
    document = YamlDocument(path)
    try:
        items = values.items(document.read(context.diagnostics))
    except ParseError as error:
        raise CompileError(Diagnostic(error.code, error.message, Origin(document).locate())) from None
    yield from _records(record, items, Origin(document), context.diagnostics)


def _tags(path: Path | None, context: Context) -> tuple[ir.Tag, ...]:
    tags = {name: ir.Tag(name) for name in context.profile.tags}
    for entry, origin in _side_file(TagEntry, path, context):
        if not entry.desc.strip():
            message = f"the tag `{entry.tag}` has no description"
            context.diagnostics.append(Diagnostic("bad-value", message, origin.locate("desc")))
        tags[entry.tag] = ir.Tag(entry.tag, entry.desc)
    return tuple(tags.values())


def _deprecations(path: Path | None, context: Context) -> tuple[ir.Deprecation, ...]:
    entries = _side_file(DeprecatedEntry, path, context)
    return tuple(ir.Deprecation(entry.name, *entry.aten, origin) for entry, origin in entries)
