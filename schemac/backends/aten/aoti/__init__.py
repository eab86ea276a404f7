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
    """Writes the shims of each backend, and those that call the dispatcher."""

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
        shims = [shim for operator, listing in dispatched for shim in _dispatcher_shims(operator, listing, context)]
        headers = operator_headers("operator", [operator.name.root for operator, _ in dispatched], context)
        yield from _files(library.name, shims, headers, [context.path_of("operators")], context)

    def skips(self, operator: ir.Operator, library: ir.Library, context: AtenContext) -> str | None:
        if context.unknown_release:  # the shim list of an unknown release may have another format
            return None
        is_listed = any(_listed_name(operator) in listings for listings in library.shims or ())
        return None if is_listed else "fallback_ops.py does not list it"


def _listed_name(operator: ir.Operator) -> str:
    """Returns an operator's name as fallback_ops.py spells it, such as `aten.abs.default`."""
    return f"{operator.namespace}.{operator.name.name}.{operator.name.overload or 'default'}"


def _listed(
    listings: Mapping[str, ShimListing], library: ir.Library, context: AtenContext
) -> list[tuple[ir.Operator, ShimListing]]:
    """Returns the listed operators that the library has, each with its listing, sorted by name.

    An out-of-tree backend has only some of the listed operators.
    """
    by_name = {_listed_name(operator): operator for operator in library.operators}
    found = [(by_name[name], listings[name]) for name in sorted(listings) if name in by_name]
    return [(operator, listing) for operator, listing in found if has_cpp_signature(operator, context)]


def _dispatcher_shims(operator: ir.Operator, listing: ShimListing, context: AtenContext) -> Iterator[Shim]:
    callee = f"{context.cpp_namespace}::{ops_struct(operator)}::call"
    return shims_of(operator, listing, context.library_name, Callee(callee, heeds_lazy_bits=True), context)


def _backend_files(
    key: str,
    listed: Sequence[tuple[ir.Operator, ShimListing]],
    library: ir.Library,
    context: AtenContext,
) -> Iterator[File]:
    """Yields the files of one backend's shims, which call a kernel without the dispatcher."""
    shims: list[Shim] = []
    headers = list(context.profile.devices[context.profile.device_name(key)].headers)
    aggregate_headers = [
        *headers,
        *[context.path_of("key_entry", key=header_key) for header_key in (key, *_COMPOSITES)],
    ]
    for operator, listing in listed:
        if serving := _serving_key(key, operator, library, context):
            api_function = api_functions(operator, context.conventions)[-1]
            callee = f"{context.cpp_namespace}::{serving.lower()}::{api_function.name}"
            heeds_lazy_bits = serving == IMPLICIT or _is_view(operator, context)
            shims += shims_of(operator, listing, key.lower(), Callee(callee, heeds_lazy_bits), context)
            headers += key_headers(serving, [operator.name.root], context)
    yield from _files(key.lower(), shims, headers, aggregate_headers, context)


def _is_view(operator: ir.Operator, context: AtenContext) -> bool:
    is_inplace_view = "inplace_view" in operator.tags and not context.profile.matches("not_a_view", operator.name.text)
    return is_inplace_view or operator.schema.returns_view


def _serving_key(key: str, operator: ir.Operator, library: ir.Library, context: AtenContext) -> str | None:
    """Returns the dispatch key whose kernel a backend's shim calls: the backend's own, or else a composite key.

    With `extend_shims`, an out-of-tree backend gets shims only for its own kernels.
    """
    if key in kernel_registrations(operator, library):
        return key
    composites = () if context.options.extend_shims else _COMPOSITES
    return next((composite for composite in composites if composite in operator.keys), None)


def _files(
    device: str, shims: list[Shim], headers: list[str], aggregate_headers: list[str], context: AtenContext
) -> Iterator[File]:
    """Yields the header and source of a device's shims. A committed header is checked instead, unless it is updated.

    The source includes `headers` in a build with per-operator headers, and `aggregate_headers` in any other.
    """
    folder = "extend/" if context.options.extend_shims else ""
    name = f"{folder}c_shim_{device}"
    declarations = "\n".join([shim.declaration for shim in shims])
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
        whole_includes=include_lines(aggregate_headers, context),
        body="\n\n".join([shim.definition for shim in shims]),
    )


BACKEND = Aoti()
