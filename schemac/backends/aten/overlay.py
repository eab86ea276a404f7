"""The `registration` backend of an out-of-tree device: only what its overlay adds to an installed PyTorch."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.backends.aten.includes import include_lines, operator_headers
from schemac.backends.aten.registration.key_sources import KeySource
from schemac.backends.aten.registration.lowered import LoweredOperator, lowered_operators
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, in_namespaces, quoted_includes
from schemac.emit.schemas import schema_blocks
from schemac.emit.structured import impl_class


class OverlayRegistration:
    """Writes a header for each device, a source for each dispatch key, and the schemas of the new operators."""

    name = "registration"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        operators = lowered_operators(library, context)
        if context.has_errors:
            return
        by_key: dict[str, list[LoweredOperator]] = {}
        for operator in operators:
            for key in _added_keys(operator):
                by_key.setdefault(key, []).append(operator)
        for device in sorted(set(map(_device, by_key))):
            keys = sorted(key for key in by_key if _device(key) == device)
            yield _header(device, [(operator, key) for key in keys for operator in by_key[key]], context)
            yield from (_OverlaySource(key, by_key[key], library, context).render("outside_source") for key in keys)
        added = [operator for operator in library.operators if operator.is_added and _stands_alone(operator, context)]
        if added:
            yield context.render("outside_schemas", includes="", body=schema_blocks(added))


class _OverlaySource(KeySource):
    """The source of a dispatch key that an overlay adds kernels to. It includes the installed PyTorch's headers."""

    def _functions(self) -> str:
        return ""  # the installed headers declare no C++ API for this key

    def _includes(self) -> str:
        installed = include_lines([*self._common_headers(), self._context.path_of("functions")], self._context)
        own = quoted_includes([self._context.path_of("outside_header", key=_device(self._key))])
        return f"{installed}\n{own}"


def _added_keys(operator: LoweredOperator) -> set[str]:
    """Returns the dispatch keys under which the overlay gives an operator a kernel, its own or a structured one."""
    inherited = [kernel for kernel in operator.group.lead.kernels if kernel.is_structured] if operator.group else []
    kernels = (*operator.ir.kernels, *inherited)
    return {kernel.key for kernel in kernels if kernel.is_added or operator.ir.is_added} & operator.keys


def _device(key: str) -> str:
    """Returns the device of a dispatch key: `XLA` for both `XLA` and `AutogradXLA`."""
    return key.removeprefix("Autograd") or key


def _stands_alone(operator: ir.Operator, context: AtenContext) -> bool:
    """Reports a new operator that has structured or generated variants. Returns whether the run has no errors."""
    if operator.in_structured_group or operator.autogen:
        message = f"`{operator.name}` is new, and its variants would need headers that an installed PyTorch lacks"
        context.report(
            operator, "wrong-backend", message, hint="define it in a library, or pass this file as an overlay"
        )
    return not context.has_errors


def _header(device: str, served: Sequence[tuple[LoweredOperator, str]], context: AtenContext) -> File:
    """Returns the header that declares the kernels that a device's author must define."""
    blocks, structured = [], []
    members: dict[tuple[str, str], list[str]] = {}
    for operator, key in served:
        for kernel in operator.ir.kernels:
            if kernel.key != key or kernel.copies_functional:
                continue
            if kernel.is_structured and operator.group:
                structured.append(operator.root)
                blocks.append((kernel.scope("at"), impl_class(operator.group, kernel, context)))
            elif kernel.owner is None:
                blocks.append((kernel.scope("at"), _declaration(operator, kernel)))
            else:
                members.setdefault((kernel.namespace, kernel.owner), []).append(
                    f"static {_declaration(operator, kernel)}"
                )
    blocks += [(namespace, function(f"struct {owner}", lines) + ";") for (namespace, owner), lines in members.items()]
    includes = include_lines(["ATen/Tensor.h", *operator_headers("meta", structured, context)], context)
    return context.render("outside_header", key=device, includes=includes, body=in_namespaces(blocks))


def _declaration(operator: LoweredOperator, kernel: ir.Kernel) -> str:
    signature = operator.conventions.native(operator.ir, kernel).signature(operator.ir)
    return f"{signature.returns} {kernel.name}({signature.definition});"


BACKEND = OverlayRegistration()
