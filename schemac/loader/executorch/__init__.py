"""Loads ExecuTorch's kernel files, which bind ATen's operators, or custom ones, to C++ functions."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from attrs import evolve

from schemac import ir
from schemac.base.diagnostics import Diagnostic, Origin
from schemac.context.executorch import ExecuTorchContext, ExecuTorchOptions
from schemac.ir.operator import DEFAULT_KEY
from schemac.loader.executorch.aten import AtenFile
from schemac.loader.executorch.formats import KernelEntry
from schemac.loader.executorch.kernels import kernels_of
from schemac.loader.formats import structure
from schemac.loader.operators import implied_tags
from schemac.loader.options import selection_of
from schemac.loader.records import read_list, read_tags
from schemac.loader.source import Request
from schemac.lowering.names import is_free_namespace
from schemac.profiles.executorch import ExecuTorchProfile

Entries = list[tuple[KernelEntry, Origin]]


def load_kernels(request: Request[ExecuTorchOptions, ExecuTorchProfile]) -> tuple[ir.Library, ExecuTorchContext]:
    """Loads a kernel file with its fallback and custom operator files, and returns the library with its context."""
    source, options = request.source, request.options
    file, list_origin = (source._replace(content=[]) if source.content is None else source).top_level()
    name, profile = options.library or file.library or "aten", request.profile.load(options.profile)
    context = ExecuTorchContext(library_name=name, profile=profile, **request.context_fields())
    return _library(file.operators, list_origin, context), context


def _library(items: list[Any], top: Origin, context: ExecuTorchContext) -> ir.Library:
    """Builds the library from `items`, the raw entries of the main file, and the files that the options name."""
    options = context.options
    selection = selection_of(options.operators, options.selection, context)
    custom_path = Path(options.custom_ops) if options.custom_ops is not None else None
    custom = list(_entries(*read_list(custom_path, context.diagnostics), context)) if custom_path else []
    own = [] if custom_path == context.source else list(_entries(items, top, context))
    main = _with_fallbacks(own, custom, context)
    tags = read_tags(Path(options.tags) if options.tags is not None else None, context)
    aten = AtenFile([entry.op for entry, _ in main + custom if entry.op], selection, context)
    operators = [_dispatched(operator) for operator in aten.selected()] if options.aten_mode else []
    for listed, is_custom in ((main, False), (custom, True)):
        for entry, origin in listed:
            if schema := entry.func or (entry.op and aten.schema_of(entry.op, origin)):
                operators.append(_operator(entry, schema, origin, is_custom, tags, context))
    name, folder = context.library_name, context.source.parent
    return ir.Library(name=name, operators=tuple(operators), tags=tags, folder=folder, selection=selection)


def _entries(items: list[Any], top: Origin, context: ExecuTorchContext) -> Iterator[tuple[KernelEntry, Origin]]:
    """Yields the valid entries of a file. One with a bad key is skipped, as more errors may just follow from it."""
    diagnostics = context.diagnostics
    for index, raw in enumerate(items):
        origin, before = Origin(top.document, (*top.keys, index)), len(diagnostics)
        entry = structure(KernelEntry, raw, origin, diagnostics)
        if entry is None or len(diagnostics) > before:
            continue
        if entry.op and entry.func:
            diagnostics.append(Diagnostic("bad-value", "give `op` or `func`, not both", origin.locate("op")))
        elif entry.op or entry.func:
            yield entry, origin
        else:
            diagnostics.append(Diagnostic("missing-key", "`op` or `func` is missing", origin.locate()))


def _with_fallbacks(merged: Entries, custom: Entries, context: ExecuTorchContext) -> Entries:
    """Adds the entries of the fallback files to `merged`. A file adds only operators that no earlier one has."""
    for path in () if context.options.aten_mode else context.options.fallbacks:
        taken = {_qualified(entry, context) for entry, _ in merged + custom}
        fallback = _entries(*read_list(Path(path), context.diagnostics), context)
        merged += [pair for pair in fallback if _qualified(pair[0], context) not in taken]
    return merged


def _qualified(entry: KernelEntry, context: ExecuTorchContext) -> ir.OperatorName:
    """Returns the name of an entry's operator with its namespace: by default `aten` for `op`, or else the library."""
    name = entry.func.name if entry.func else entry.op
    assert name is not None
    return evolve(name, namespace=name.namespace or (context.library_name if entry.func else "aten"))


def _operator(
    entry: KernelEntry,
    schema: ir.Schema,
    origin: Origin,
    is_custom: bool,
    tags: Iterable[ir.Tag],
    context: ExecuTorchContext,
) -> ir.Operator:
    namespace = _qualified(entry, context).namespace
    if not is_free_namespace(namespace):
        message = f"`{namespace}` cannot name a C++ namespace here"
        context.diagnostics.append(Diagnostic("reserved-name", message, origin.locate("func")))
    schema = evolve(schema, name=evolve(schema.name, namespace=""))
    implied = implied_tags(schema, namespace, context, frozenset(tag.name for tag in tags))
    return ir.Operator(
        schema=schema,
        namespace=namespace,
        origin=origin,
        kernels=kernels_of(entry, schema, origin, context),
        tags=frozenset([*entry.tags, *implied]),
        doc=entry.doc,
        use_const_ref_for_mutable_tensors=entry.use_const_ref_for_mutable_tensors,
        cpp_no_default_args=frozenset(entry.cpp_no_default_args),
        is_custom=is_custom,
    )


def _dispatched(operator: ir.Operator) -> ir.Operator:
    """Returns an ATen operator as ATen mode binds it, with one kernel that calls PyTorch's dispatcher.

    It is marked as generated so that validation skips it, since PyTorch has already checked it.
    """
    kernel = ir.Kernel(DEFAULT_KEY, operator.schema.cpp_name, is_implied=True)
    return evolve(operator, kernels=(kernel,), is_generated=True)
