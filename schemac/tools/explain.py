"""One operator, through every stage."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Unpack

from schemac import ir
from schemac.backends import Backend
from schemac.context import Context
from schemac.diagnostics import CompileError, Diagnostic, Location, did_you_mean
from schemac.ir.operator import EXPLICIT_NON_FUNCTIONAL
from schemac.lowering.api import api_functions
from schemac.lowering.conventions import Conventions, Signature
from schemac.lowering.executorch import executorch_convention
from schemac.lowering.keys import registered_keys
from schemac.lowering.python_parser import ParserSignatures
from schemac.lowering.structured import impl_signature, meta_signature
from schemac.lowering.tables import UnsupportedType
from schemac.options import OptionKeywords, Options, StrPath
from schemac.passes import Pass
from schemac.passes.sorting import reasons_for_order
from schemac.pipeline import generate
from schemac.plugins import as_backends, as_passes
from schemac.profiles.releases import nearest_release
from schemac.tools.footprint import footprint

Rows = Iterable[tuple[str, str]]


def explain(
    source: StrPath,
    name: str,
    backends: Iterable[str | Backend] | None = None,
    *,
    passes: Iterable[str | Pass] = (),
    **options: Unpack[OptionKeywords],
) -> str:
    """`name` is `add.Tensor` or `aten::add.Tensor`. Without `backends`, it shows all that serve this kind of file."""
    library, _, _, context = generate(Path(source), [], Options(**options), extra=as_passes(passes))
    shown = as_backends(context.profile.backends if backends is None else backends)
    operator = _operator(name, library, context)
    group = library.group_of(operator)
    spelling = "" if context.knows_release else f", as PyTorch {nearest_release(context.tree.release)} spells them"
    sections: dict[str, Rows] = {
        "Variants": _variants(operator, library),
        "Kernels": _kernels(operator, group, context),
        f"Signatures{spelling}": _signatures(operator, group, context),
        **dict(_python(operator, library, context)),
        "Files of it and its variants": footprint(operator, library, shown, context),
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


def _kernels(operator: ir.Operator, group: ir.Group | None, context: Context) -> Rows:
    if operator.manual_kernel_registration:
        return [("any", "registered by hand")]
    inherited = [each for each in group.lead.kernels if each.is_structured] if group else []
    texts = {
        "Meta": "generated: it runs `meta` alone" if group and group.is_structured else "generated: it returns `self`",
        EXPLICIT_NON_FUNCTIONAL: "generated: it runs `meta`, and calls the out variant",
    }
    for kernel in (*inherited, *operator.kernels):
        name = f"{kernel.scope(context.cpp_namespace)}::{'structured_' * kernel.is_structured}{kernel.name}"
        texts[kernel.key] = "generated from the functional variant" if kernel.copies_functional else name
    return [(key, texts[key]) for key in sorted(registered_keys(operator, group))]


def _signatures(operator: ir.Operator, group: ir.Group | None, context: Context) -> Iterator[tuple[str, str]]:
    try:
        yield from _aten_signatures(operator, group, Conventions(context.profile))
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
    signatures = ParserSignatures(context)
    for function in library.python_functions:
        is_mine = [operator in (each.operator, each.out) for each in function.overloads]
        if any(is_mine):
            rows = []
            for index, reason in enumerate(reasons_for_order(function, context)):
                rows.append((f"{index + 1}{'*' * is_mine[index]}", signatures.spell(function.overloads[index])))
                rows += [("", f"  {reason}")] * bool(reason)
            owner = "Tensor" if function.is_method else context.python_module(function.module)
            yield f"Python tries for {owner}.{function.name} (* calls this operator)", rows
