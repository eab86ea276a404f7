"""One operator, through every stage."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Unpack

from schemac import ir
from schemac.backends import Backend
from schemac.base.collector import collector_paused
from schemac.base.diagnostics import CompileError, Diagnostic, Location, did_you_mean
from schemac.base.options import OptionKeywords, StrPath
from schemac.context import Context
from schemac.driver.pipeline import finish, load, read_source
from schemac.driver.plugins import as_passes, name_of, with_plugins_loaded
from schemac.lowering.api import api_functions
from schemac.lowering.conventions import Conventions, Signature
from schemac.lowering.executorch import executorch_convention
from schemac.lowering.structured import impl_signature, meta_signature
from schemac.lowering.tables import UnsupportedType
from schemac.passes import Pass
from schemac.passes.sorting import reasons_for_order
from schemac.tools.footprint import footprint

Rows = Iterable[tuple[str, str]]


@collector_paused()
def explain(
    source: StrPath,
    name: str,
    backends: Iterable[str | Backend] | None = None,
    *,
    passes: Iterable[str | Pass] = (),
    **options: Unpack[OptionKeywords],
) -> str:
    """`name` is `add.Tensor` or `aten::add.Tensor`. Without `backends`, it shows all that serve this kind of file."""
    target, read = read_source(Path(source), options, [])
    shown = with_plugins_loaded(target.backends if backends is None else backends)
    loaded = load(target, read, options, list(map(name_of, shown)), only_reads=True)
    library, _, _, context = finish(loaded, [], [*target.passes, *target.python_passes], as_passes(passes))
    operator = _operator(name, library, context)
    group = library.group_of(operator)
    spelling = f", as PyTorch {unknown.nearest} spells them" if (unknown := context.unknown_release) else ""
    sections: dict[str, Rows] = {
        "Variants": _variants(operator, library),
        "Kernels": _kernels(operator, library, context),
        f"Signatures{spelling}": _signatures(operator, group, context),
        **dict(_python(operator, library, context)),
        "Files of it and its variants": footprint(operator, shown, loaded._replace(library=library)),
    }
    place = f"{'generated from' if operator.is_generated else 'defined at'} {operator.origin.locate('func')}"
    tags = [f"tags: {', '.join(sorted(operator.tags))}"] * bool(operator.tags)
    head = "\n  ".join([operator.qualified_schema, place, *tags])
    return "\n\n".join([head, *filter(None, [_section(title, list(rows)) for title, rows in sections.items()])])


def _operator(name: str, library: ir.Library, context: Context) -> ir.Operator:
    overloads = [each for each in library.operators if name in (each.name.name, f"{each.namespace}::{each.name.name}")]
    if operator := library.find(name) or (overloads[0] if len(overloads) == 1 else None):
        return operator
    hint = did_you_mean(name.rpartition(":")[2], [each.name.text for each in library.operators])
    if overloads:
        hint = f"name one of its overloads: {', '.join(each.name.text for each in overloads)}"
    raise CompileError(
        Diagnostic("unknown-operator", f"there is no operator `{name}`", Location(str(context.source)), hint)
    )


def _section(title: str, rows: list[tuple[str, str]]) -> str:
    width = max([len(label) for label, _ in rows], default=0)
    return "\n".join([title, *[f"  {label:{width}}  {text}".rstrip() for label, text in rows]]) if rows else ""


def _variants(operator: ir.Operator, library: ir.Library) -> Rows:
    roles: dict[str, ir.Operator | None] = {}
    if group := library.group_of(operator):
        roles = {"functional": group.functional, "in-place": group.inplace, "mutable": group.mutable, "out": group.out}
    for views in [each for each in library.view_groups if operator in (each.view, each.copy, each.inplace)]:
        roles |= {"view": views.view, "in-place view": views.inplace, "copy": views.copy}
    for role, member in roles.items():
        if member:
            yield role, member.name.text + " (generated)" * member.is_generated + " (structured)" * member.structured


def _kernels(operator: ir.Operator, library: ir.Library, context: Context) -> Iterator[tuple[str, str]]:
    """Each registration's dispatch key, with the kernel that serves it or the way in which that is generated."""
    if operator.manual_kernel_registration:
        yield "any", "registered by hand"
    for _, key, strategy, kernel in sorted(library.registrations_of(operator), key=attrgetter("key")):
        if kernel and strategy in (ir.Strategy.CALL_KERNEL, ir.Strategy.STRUCTURED):
            prefix = "structured_" if kernel.is_structured else ""
            yield key, f"{kernel.scope(context.cpp_namespace)}::{prefix}{kernel.name}"
        else:
            yield key, f"generated: it {strategy.value}"


def _signatures(operator: ir.Operator, group: ir.Group | None, context: Context) -> Iterator[tuple[str, str]]:
    try:
        yield from _aten_signatures(operator, group, context.conventions)
    except UnsupportedType as error:
        yield "C++", f"none, as it has no type for `{error.type}`"
    try:
        yield "ExecuTorch", _spelled(operator.schema.cpp_name, executorch_convention().signature(operator))
    except UnsupportedType as error:
        yield "ExecuTorch", f"none, as it has no type for `{error.type}`"


def _aten_signatures(operator: ir.Operator, group: ir.Group | None, conventions: Conventions) -> Rows:
    yield "dispatcher", _spelled(f"_ops::{operator.name.identifier}::call", conventions.dispatcher.signature(operator))
    for function in api_functions(operator, conventions):
        yield "C++", _spelled(function.name, function.signature)
    plain = {each.name: each for each in operator.kernels if not (each.is_structured or each.copies_functional)}
    for name, kernel in plain.items():
        yield "kernel", _spelled(name, conventions.native(operator, kernel).signature(operator))
    if group and group.is_structured:
        yield "structured", _spelled("meta", meta_signature(group, conventions))
        yield "structured", _spelled("impl", impl_signature(group, conventions))


def _spelled(name: str, signature: Signature) -> str:
    return f"{signature.returns} {name}({signature.declaration})"


def _python(operator: ir.Operator, library: ir.Library, context: Context) -> Iterator[tuple[str, Rows]]:
    signatures = context.parser_signatures
    for function in library.python_functions:
        is_mine = [operator in (each.operator, each.out) for each in function.overloads]
        if any(is_mine):
            rows = []
            for index, reason in enumerate(reasons_for_order(function, context)):
                rows.append((f"{index + 1}{'*' * is_mine[index]}", signatures.spell(function.overloads[index])))
                rows += [("", f"  {reason}")] * bool(reason)
            owner = "Tensor" if function.is_method else context.python_module(function.module)
            yield f"Python tries for {owner}.{function.name} (* calls this operator)", rows
