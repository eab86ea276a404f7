"""The signatures of a structured kernel's two functions: `meta`, which sets up the outputs, and `impl`."""

from schemac import ir
from schemac.lowering.conventions import Conventions, Signature
from schemac.lowering.names import free_name


def meta_signature(group: ir.Group, conventions: Conventions) -> Signature:
    returns = "meta_return_ty" if group.lead.precomputed else "void"
    return Signature(returns, conventions.structured.parameters(group.functional.schema.inputs))


def impl_signature(group: ir.Group, conventions: Conventions) -> Signature:
    lead = group.lead
    values = {line.replaces: line.values for line in lead.precomputed}
    inputs = [value for each in lead.schema.inputs for value in values.get(each.name, (each,))]
    count, taken = len(lead.schema.returns), [value.name for value in (*inputs, *values.get(None, ()))]
    outs = [ir.Argument(free_name(f"out{index}" if count > 1 else "out", taken), ir.TENSOR) for index in range(count)]
    arguments = [*inputs, *values.get(None, ()), *(lead.schema.outs or outs)]
    return Signature("void", conventions.structured.parameters(arguments))
