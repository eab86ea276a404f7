"""Generates the calls from one variant of a group to another."""

from collections.abc import Callable, Mapping, Sequence

from schemac import ir
from schemac.emit.cpp_code import names_of, ops_struct, parts_of, returning
from schemac.lowering.names import cpp_parameter

_OPTION_GETTERS = {"dtype": "scalar_type()", "layout": "layout()", "device": "device()"}


def functional_arguments(operator: ir.Operator, functional: ir.Operator, values: Mapping[str, str]) -> str:
    """Returns the C++ arguments that `operator` passes to its functional variant.

    `values` maps some parameter names to expressions that are passed in their place.
    """
    names = names_of(functional.schema.arguments)
    if functional.tensor_options and not operator.tensor_options:
        values = {**values, **_options_of(operator.schema.outs[0], functional, values)}
    return ", ".join([values.get(name, name) for name in names])


def _options_of(out: ir.Argument, functional: ir.Operator, values: Mapping[str, str]) -> dict[str, str]:
    """Returns an expression for each tensor option of `functional`. An out variant reads them from its out tensor."""
    name = cpp_parameter(out.name)
    getters = _OPTION_GETTERS if out.type == ir.TENSOR else {}
    return {
        option.name: f"{values.get(name, name)}.{getters[option.name]}" if option.name in getters else "std::nullopt"
        for option in functional.tensor_options
    }


def result_targets(schema: ir.Schema) -> list[ir.Argument | None]:
    """Returns, for each result of the functional variant, the argument that this variant writes it to, or None.

    The functional variant returns what this one returns, and then what this one only writes.
    """
    writes = schema.outs + schema.written
    return [*[next(filter(result.aliases, writes), None) for result in schema.returns], *schema.unreturned_writes]


def returned_values(schema: ir.Schema, results: Sequence[str]) -> list[str]:
    """Returns the expressions that a variant returns, given those for the results of the functional variant."""
    pairs = zip(result_targets(schema)[: len(schema.returns)], results, strict=False)
    return [cpp_parameter(target.name) if target else result for target, result in pairs]


def write_back(
    operator: ir.Operator,
    functional: ir.Operator,
    write: Callable[[ir.Argument, str], str],
    adopt: str = "{}",
) -> list[str]:
    """Returns the end of a kernel that has called its functional variant, and has the results in `schemac_results`.

    `write` gives the statement that stores one result in an argument. A tensor that is returned without being stored
    goes through `adopt`, a C++ expression with `{}` in its place.
    """
    schema, lines = operator.schema, []
    results = parts_of("schemac_results", len(functional.schema.returns))
    for index, target in enumerate(result_targets(schema)):
        if target is not None:
            lines.append(write(target, results[index]))
        elif schema.returns[index].leaf == "Tensor":
            results[index] = adopt.format(results[index])
    return lines + returning(returned_values(schema, results))


def on_copies(source: ir.Operator, clone: str) -> list[str]:
    """Returns the body of a functional variant that lets the in-place or mutable `source` write to copies.

    `clone` is the C++ function that copies an argument.
    """
    schema = source.schema
    copies = {argument.name: f"schemac_{argument.name}_copy" for argument in schema.written}
    lines = [f"auto {copy} = {clone}({cpp_parameter(name)});" for name, copy in copies.items()]
    arguments = ", ".join(copies.get(argument.name, cpp_parameter(argument.name)) for argument in schema.arguments)
    call = f"{ops_struct(source)}::call({arguments});"
    lines.append(f"auto schemac_results = {call}" if schema.returns else call)
    returned = parts_of("schemac_results", len(schema.returns))
    returned += [copies[argument.name] for argument in schema.unreturned_writes]
    return lines + returning(returned)
