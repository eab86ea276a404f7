"""Registers custom operators with PyTorch, where a model that calls them is written and exported."""

from collections.abc import Callable, Iterator, Sequence

from schemac import ir
from schemac.backends.executorch.bound import BoundOperator
from schemac.backends.executorch.choosing import chosen_call, support_for
from schemac.base.output import File
from schemac.context.executorch import ExecuTorchContext
from schemac.emit.cpp_code import function, in_namespaces, include, names_of, returning
from schemac.emit.schemas import schema_blocks
from schemac.emit.variants import result_targets
from schemac.lowering.conventions import Signature
from schemac.lowering.conversions import call_arguments


def custom_header(operators: Sequence[BoundOperator], context: ExecuTorchContext) -> File:
    """Returns the header that declares the kernels of the custom operators with ATen's types."""
    blocks = [
        (kernel.scope("at"), _declaration(operator, kernel)) for operator in operators for kernel in operator.ir.kernels
    ]
    includes = "\n".join(map(include, ["ATen/ATen.h", "torch/torch.h"]))
    return context.render("custom_natives", includes=includes, body=in_namespaces(blocks))


def _declaration(operator: BoundOperator, kernel: ir.Kernel) -> str:
    signature = operator.native(kernel)
    return f"TORCH_API {signature.returns} {kernel.name}({signature.declaration});"


def custom_sources(operators: Sequence[BoundOperator], context: ExecuTorchContext) -> Iterator[File]:
    """Yields three sources, which register the kernels, register stubs in their place, and define the schemas."""
    includes = "\n\n".join([f'#include "{context.path_of("custom_natives")}"', *support_for(operators, context)])
    yield context.render("custom_kernels", includes=includes, body=_registered(operators, _kernel_call))
    yield context.render("custom_stubs", includes="", body=_registered(operators, _stub))
    yield context.render("custom_schemas", includes="", body=schema_blocks([operator.ir for operator in operators]))


def _registered(operators: Sequence[BoundOperator], body: Callable[[BoundOperator, Signature], list[str]]) -> str:
    """Returns a wrapper for each operator, with the lines that `body` gives, and the blocks that register them."""
    wrappers = []
    lines: dict[str, list[str]] = {}
    for index, operator in enumerate(operators):
        name = f"wrapper{index}_{operator.ir.name.identifier}"
        signature = operator.aten.dispatcher.signature(operator.ir)
        wrappers.append(function(f"{signature.returns} {name}({signature.definition})", body(operator, signature)))
        lines.setdefault(operator.ir.namespace, []).append(f'm.impl("{operator.ir.name.text}", &{name});')
    blocks = [function(f"TORCH_LIBRARY_IMPL({namespace}, CPU, m)", impls) for namespace, impls in lines.items()]
    return "\n\n".join(wrappers + blocks)


def _kernel_call(operator: BoundOperator, signature: Signature) -> list[str]:
    """Returns the body of a wrapper that calls the operator's kernel."""
    return chosen_call(operator, lambda kernel: call_arguments(signature, operator.native(kernel)), "TORCH_CHECK")


def _stub(operator: BoundOperator, signature: Signature) -> list[str]:
    """Returns the body of a wrapper that computes nothing, and returns an argument or an empty value.

    It serves to export a model whose kernels cannot be built for the exporting machine.
    """
    schema = operator.ir.schema
    targets = result_targets(schema)[: len(schema.returns)]
    if all(targets):
        return returning(names_of(filter(None, targets)))
    result_types = [result.type for result in schema.returns]
    alike = [argument for argument in schema.written + schema.inputs if [argument.type] == result_types]
    return returning(names_of(alike[:1])) if alike and alike[0].type == ir.TENSOR else ["return {};"]
