"""Kernels that call an operator's functional variant in place of one that writes."""

from schemac import ir
from schemac.backends.aten.functionalization.kernels import arguments_with, call_below, call_on_meta, define, unwrapping
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, names_of, parts_of, returning, tensor_names
from schemac.emit.variants import functional_arguments, returned_values, write_back
from schemac.lowering.names import cpp_parameter


def mutation_kernel(operator: ir.Operator, functional: ir.Operator, context: AtenContext) -> str:
    """Returns a kernel that calls `functional`, and commits its results to the arguments that `operator` writes to."""
    lines, variables = unwrapping(operator, "schemac::unwrapped")
    written = names_of(operator.schema.written + operator.schema.outs)
    lines.append(function(f"if (!schemac::are_functional({', '.join(written)}))", _plain_write(operator, variables)))
    if operator.name.text in context.profile.dtype_from_out:
        variables["dtype"] = f"dtype.value_or({variables[written[-1]]}.scalar_type())"
    results = call_below(functional, functional_arguments(operator, functional, variables))
    if operator.name.text in context.profile.strides_from_out:
        results = f"schemac::strided_as_out({variables[written[-1]]}, {results})"
    lines.append(f"const auto schemac_results = {results};")
    lines += write_back(operator, functional, _commit, adopt="impl::to_functional_tensor({})")
    return define(operator, context.conventions.dispatcher.signature(operator), _shape_check(operator) + lines)


def _shape_check(operator: ir.Operator) -> list[str]:
    """Returns the lines that first run an in-place operator on meta tensors, to check its shapes.

    The functional variant would broadcast where the in-place one must fail. An operator that takes a Storage is not
    checked, since a Storage cannot be converted to meta.
    """
    if operator.schema.kind != "inplace" or operator.schema.takes("Storage"):
        return []
    return [function("if (!functionalization::disable_meta_reference())", [f"{call_on_meta(operator)};"])]


def _plain_write(operator: ir.Operator, variables: dict[str, str]) -> list[str]:
    """Returns the lines that run the operator unchanged, for a write to tensors that are not functional wrappers."""
    schema, call = operator.schema, call_below(operator, arguments_with(operator, variables))
    inputs = tensor_names([argument for argument in schema.arguments if not argument.alias])
    lines = [f"schemac::refuse_functional({', '.join(inputs)});"] if inputs else []
    if all(result.is_mutable for result in schema.returns):
        written_arguments = returned_values(schema, [""] * len(schema.returns))
        return [*lines, f"{call};", *(returning(written_arguments) or ["return;"])]
    results = parts_of("schemac_results", len(schema.returns))
    return [*lines, f"auto schemac_results = {call};", *returning(returned_values(schema, results))]


def _commit(target: ir.Argument, result: str) -> str:
    return f"schemac::commit({cpp_parameter(target.name)}, {result});"
