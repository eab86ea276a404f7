"""YAML files to IR. Nothing here judges how the parts fit together; the passes do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.diagnostics import CompileError, Diagnostic, Origin
from schemac.loader.document import YamlDocument
from schemac.loader.formats import DeprecatedEntry, Entry, LibraryFile, structure
from schemac.loader.operators import to_operator
from schemac.loader.options import apply_options
from schemac.loader.records import read_tags, records, side_file
from schemac.lowering.names import is_free_namespace
from schemac.options import Options, StrPath
from schemac.profiles import load_profile
from schemac.tree import Tree, find_tree, installed_torch_yaml

ATEN = "aten"
_OVERLAY_KEYS = ("extends", "dispatch_keys", "backend")


def load(source: Path, options: Options, for_executorch: bool = False) -> tuple[ir.Library, Context]:
    """Read any kind of input. An entry's mistakes are left in the context, so that a run reports all."""
    diagnostics: list[Diagnostic] = []
    document = YamlDocument(source)
    raw = [] if for_executorch and options.aten_mode else document.read(diagnostics)
    if not for_executorch and type(raw) is dict and not raw.keys().isdisjoint(_OVERLAY_KEYS):
        return _load_outside(source, options)
    file, origin = _top_level([] if raw is None and for_executorch else raw, document, diagnostics)
    if for_executorch or (isinstance(raw, list) and any(map(_binds_kernels, raw))):
        return _load_kernels(source, file, origin, options, diagnostics)
    entries = list(records(Entry, file.operators, origin, diagnostics))

    tree = find_tree(source, options)
    name = options.library or file.library or (entries[0][0].func.name.namespace if entries else "")
    is_tree = isinstance(raw, list) and tree.tags is not None and options.library in (None, ATEN)
    is_tree = is_tree and (tree.templates is not None or name in ("", ATEN))
    name = ATEN if is_tree else _checked_name(name, document, diagnostics)
    tree = (
        tree if is_tree else Tree(tree.tags if options.tags else None, tree.deprecated if options.deprecated else None)
    )
    profile = load_profile("pytorch" if is_tree else "library", options.profile, tree.release)
    context = Context(source, name, profile, options, tree, diagnostics, file.headers)
    context.kind, context.origin = "tree" if is_tree else "library", Origin(document)
    context.has_lost_entries = len(entries) < len(file.operators)
    context.inputs += [source.parent / path for path in file.headers + file.sources + file.python]
    library = _library(entries, options.overlays, context)
    return evolve(library, headers=file.headers, sources=file.sources, python=file.python), context


def _load_outside(overlay: Path, options: Options) -> tuple[ir.Library, Context]:
    aten = installed_torch_yaml() if options.aten is None else Path(options.aten)
    tree = evolve(find_tree(aten, options), aot_ops=None)  # those are already built into PyTorch
    context = Context(overlay, ATEN, load_profile("pytorch", options.profile, tree.release), options, tree)
    context.kind, context.is_outside = "overlay", True
    return _library(list(side_file(Entry, aten, context)), [overlay, *options.overlays], context), context


def _library(entries: list[tuple[Entry, Origin]], overlays: Sequence[StrPath], context: Context) -> ir.Library:
    added, additions = _read_overlays(overlays, context) if overlays else ([], [])
    apply_options(context)
    tags = read_tags(context.tree.tags, context)
    tag_names = frozenset(tag.name for tag in tags)
    operators = [to_operator(entry, place, context, tag_names) for entry, place in entries]
    operators += [evolve(to_operator(entry, place, context, tag_names), is_added=True) for entry, place in added]
    return ir.Library(
        name=context.library_name,
        operators=tuple(operators),
        additions=tuple(additions),
        tags=tags,
        deprecations=_deprecations(context.tree.deprecated, context),
        folder=context.source.parent,
    )


def _read_overlays(paths: Sequence[StrPath], context: Context) -> tuple[list[tuple[Entry, Origin]], list[ir.Addition]]:
    from schemac.loader.overlays import Overlays  # few runs need its classes

    overlays = Overlays(context)
    for path in paths:
        overlays.read(Path(path))
    return overlays.entries, overlays.additions


def _binds_kernels(entry: Any) -> bool:
    return type(entry) is dict and ("op" in entry or "kernels" in entry)


def _load_kernels(
    source: Path, file: LibraryFile, origin: Origin, options: Options, diagnostics: list[Diagnostic]
) -> tuple[ir.Library, Context]:
    from schemac.loader.executorch import load_kernels  # few runs need its classes

    name = options.library or file.library or ATEN
    context = Context(source, name, load_profile("executorch", options.profile), options, diagnostics=diagnostics)
    context.kind = "kernels"
    apply_options(context)
    return load_kernels(file.operators, origin, context), context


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


def _deprecations(path: Path | None, context: Context) -> tuple[ir.Deprecation, ...]:
    entries = side_file(DeprecatedEntry, path, context)
    return tuple(ir.Deprecation(entry.name, *entry.aten, origin) for entry, origin in entries)
