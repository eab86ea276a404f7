"""The signatures of a structured kernel's two functions: `meta`, which sets up the outputs, and `impl`."""

from schemac import ir
from schemac.lowering.conventions import Conventions, Signature
from schemac.lowering.names import free_name


def meta_signature(group: ir.Group, conventions: Conventions) -> Signature:
    returns = "meta_return_ty" if group.lead.precomputed else "void"
    return Signature(returns, conventions.structured.parameters(group.functional.schema.inputs))


def impl_signature(group: ir.Group, conventions: Conventions) -> Signature:
    """Returns the signature of `impl`, which takes the inputs and then the outputs.

    Precomputed values stand in place of the inputs that they replace. Those that replace none follow the inputs.
    """
    lead = group.lead
    precomputed = {line.replaces: line.values for line in lead.precomputed}
    inputs = [value for argument in lead.schema.inputs for value in precomputed.get(argument.name, (argument,))]
    inputs += precomputed.get(None, ())
    count, taken = len(lead.schema.returns), [value.name for value in inputs]
    outs = [ir.Argument(free_name(f"out{index}" if count > 1 else "out", taken), ir.TENSOR) for index in range(count)]
    arguments = [*inputs, *(lead.schema.outs or outs)]
    return Signature("void", conventions.structured.parameters(arguments))
