"""For a device outside PyTorch's tree: only what its overlay adds, to build against an installed PyTorch."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.backends.registration.aten.key_sources import KeySource
from schemac.backends.registration.aten.lowered import LoweredOperator
from schemac.context import Context
from schemac.lowering.cpp_code import function, in_namespaces
from schemac.lowering.includes import include_lines, operator_headers
from schemac.lowering.registrations import schema_blocks
from schemac.lowering.structured import impl_class
from schemac.output import File


def outside_files(operators: Sequence[LoweredOperator], context: Context) -> Iterator[File]:
    by_key: dict[str, list[LoweredOperator]] = {}
    for operator in operators:
        for key in _added_keys(operator):
            by_key.setdefault(key, []).append(operator)
    for device in sorted(set(map(_device, by_key))):
        keys = sorted(key for key in by_key if _device(key) == device)
        header = _header(device, [(each, key) for key in keys for each in by_key[key]], context)
        yield header
        yield from (KeySource(key, by_key[key], context, header.path).render("") for key in keys)
    if new := [each.ir for each in operators if each.ir.is_added and _stands_alone(each.ir, context)]:
        yield context.render("outside_schemas", includes="", body=schema_blocks(new))


def _added_keys(operator: LoweredOperator) -> set[str]:
    inherited = [each for each in operator.group.lead.kernels if each.is_structured] if operator.group else []
    return {
        each.key for each in (*operator.ir.kernels, *inherited) if each.is_added or operator.ir.is_added
    } & operator.keys


def _device(key: str) -> str:
    return key.removeprefix("Autograd") or key


def _stands_alone(operator: ir.Operator, context: Context) -> bool:
    if operator.in_structured_group or operator.autogen:
        message = f"`{operator.name}` is new, and its variants would need headers that an installed PyTorch lacks"
        context.report(
            operator, "wrong-backend", message, hint="define it in a library, or pass this file as an overlay"
        )
    return not context.has_errors


def _header(device: str, served: Sequence[tuple[LoweredOperator, str]], context: Context) -> File:
    blocks, structured = [], []
    members: dict[tuple[str, str], list[str]] = {}
    for operator, key in served:
        for kernel in [each for each in operator.ir.kernels if each.key == key and not each.copies_functional]:
            if kernel.is_structured and operator.group:
                structured.append(operator.root)
                blocks.append((kernel.scope("at"), impl_class(operator.group, kernel, operator.conventions, context)))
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
