"""The `aoti` backend: the C functions through which models compiled by AOTInductor call ATen."""

from collections.abc import Iterator, Mapping, Sequence

from schemac import ir
from schemac.backends.aten.aoti.committed import check_header, preface_of
from schemac.backends.aten.aoti.shims import Callee, Shim, shims_of
from schemac.backends.aten.includes import include_lines, key_headers, operator_headers
from schemac.backends.aten.keys import kernel_registrations
from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.base.output import File
from schemac.base.tree import SHIM_LIST
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import ops_struct
from schemac.emit.signatures import has_cpp_signature
from schemac.ir.operator import EXPLICIT, EXPLICIT_NON_FUNCTIONAL, IMPLICIT
from schemac.ir.shims import ShimListing
from schemac.lowering.api import api_functions

_COMPOSITES = (EXPLICIT, EXPLICIT_NON_FUNCTIONAL, IMPLICIT)


class Aoti:
    name = "aoti"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        context.require_release()
        if library.shims is None:
            message, hint = f"{SHIM_LIST} was not found near this file", "name it with `shims`"
            raise CompileError(Diagnostic("missing-shim-list", message, Location(str(context.source)), hint))
        direct, dispatched = (_listed(listings, library, context) for listings in library.shims)
        for key in context.profile.shim_keys:
            if key not in context.disabled_keys:
                yield from _backend_files(key, direct, library, context)
        shims = [shim for each, listing in dispatched for shim in _dispatched(each, listing, context)]
        headers = operator_headers("operator", [each.name.root for each, _ in dispatched], context)
        yield from _files(library.name, shims, headers, [context.path_of("operators")], context)

    def skips(self, operator: ir.Operator, library: ir.Library, context: AtenContext) -> str | None:
        if context.unknown_release:  # its list may have another form
            return None
        is_listed = any(_listed_name(operator) in listings for listings in library.shims or ())
        return None if is_listed else "fallback_ops.py does not list it"


def _listed_name(operator: ir.Operator) -> str:
    return f"{operator.namespace}.{operator.name.name}.{operator.name.overload or 'default'}"


def _listed(
    listings: Mapping[str, ShimListing], library: ir.Library, context: AtenContext
) -> list[tuple[ir.Operator, ShimListing]]:
    """A backend outside PyTorch's tree has only some of the listed operators."""
    by_name = {_listed_name(each): each for each in library.operators}
    found = [(by_name[name], listings[name]) for name in sorted(listings) if name in by_name]
    return [pair for pair in found if has_cpp_signature(pair[0], context)]


def _dispatched(operator: ir.Operator, listing: ShimListing, context: AtenContext) -> Iterator[Shim]:
    callee = f"{context.cpp_namespace}::{ops_struct(operator)}::call"
    return shims_of(operator, listing, context.library_name, Callee(callee, heeds_lazy_bits=True), context)


def _backend_files(
    key: str,
    listed: Sequence[tuple[ir.Operator, ShimListing]],
    library: ir.Library,
    context: AtenContext,
) -> Iterator[File]:
    """These shims call a kernel without the dispatcher."""
    shims: list[Shim] = []
    headers = list(context.profile.devices[context.profile.device_name(key)].headers)
    whole = [*headers, *[context.path_of("key_entry", key=each) for each in (key, *_COMPOSITES)]]
    for operator, listing in listed:
        if serving := _serving_key(key, operator, library, context):
            callee = (
                f"{context.cpp_namespace}::{serving.lower()}::{api_functions(operator, context.conventions)[-1].name}"
            )
            heeds_lazy_bits = serving == IMPLICIT or _is_view(operator, context)
            shims += shims_of(operator, listing, key.lower(), Callee(callee, heeds_lazy_bits), context)
            headers += key_headers(serving, [operator.name.root], context)
    yield from _files(key.lower(), shims, headers, whole, context)


def _is_view(operator: ir.Operator, context: AtenContext) -> bool:
    is_inplace_view = "inplace_view" in operator.tags and not context.profile.matches("not_a_view", operator.name.text)
    return is_inplace_view or operator.schema.returns_view


def _serving_key(key: str, operator: ir.Operator, library: ir.Library, context: AtenContext) -> str | None:
    if key in kernel_registrations(operator, library):
        return key
    composites = () if context.options.extend_shims else _COMPOSITES
    return next((each for each in composites if each in operator.keys), None)


def _files(
    device: str, shims: list[Shim], headers: list[str], whole: list[str], context: AtenContext
) -> Iterator[File]:
    name = f"{'extend/' * context.options.extend_shims}c_shim_{device}"
    declarations = "\n".join([each.declaration for each in shims])
    header = context.render("shim_header", name=name, preface=preface_of(name, context), body=declarations)
    if context.options.shim_headers is None or context.options.update_shims:
        yield header
    else:
        check_header(header, shims, context)
    yield context.render(
        "shim_source",
        name=name,
        header=header.path,
        includes=include_lines(headers, context),
        whole_includes=include_lines(whole, context),
        body="\n\n".join([each.definition for each in shims]),
    )


BACKEND = Aoti()
