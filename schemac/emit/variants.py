"""Calls from one variant of a group to another."""

from collections.abc import Callable, Mapping, Sequence

from schemac import ir
from schemac.emit.cpp_code import names_of, ops_struct, parts_of, returning
from schemac.lowering.names import cpp_parameter

_OPTION_GETTERS = {"dtype": "scalar_type()", "layout": "layout()", "device": "device()"}


def functional_arguments(operator: ir.Operator, functional: ir.Operator, values: Mapping[str, str]) -> str:
    """What `operator` passes to its functional variant. `values` stand in for some of its parameters."""
    names = names_of(functional.schema.arguments)
    if functional.tensor_options and not operator.tensor_options:
        values = {**values, **_options_of(operator.schema.outs[0], functional, values)}
    return ", ".join([values.get(name, name) for name in names])


def _options_of(out: ir.Argument, functional: ir.Operator, values: Mapping[str, str]) -> dict[str, str]:
    """An out variant has no tensor options; they are those of its out tensor."""
    name = cpp_parameter(out.name)
    getters = _OPTION_GETTERS if out.type == ir.TENSOR else {}
    return {
        each.name: f"{values.get(name, name)}.{getters[each.name]}" if each.name in getters else "std::nullopt"
        for each in functional.tensor_options
    }


def result_targets(schema: ir.Schema) -> list[ir.Argument | None]:
    """For each result of the functional variant, the argument to which this variant writes it.

    The functional variant returns what this one returns, and then what this one only writes.
    """
    writes = schema.outs + schema.written
    return [*[next(filter(result.aliases, writes), None) for result in schema.returns], *schema.unreturned_writes]


def returned_values(schema: ir.Schema, results: Sequence[str]) -> list[str]:
    """What a variant returns, given the results of the functional one."""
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
    """The body of a functional variant: it lets the in-place or mutable `source` write to copies."""
    schema = source.schema
    copies = {each.name: f"schemac_{each.name}_copy" for each in schema.written}
    lines = [f"auto {copy} = {clone}({cpp_parameter(name)});" for name, copy in copies.items()]
    arguments = ", ".join(copies.get(each.name, cpp_parameter(each.name)) for each in schema.arguments)
    lines.append(f"{'auto schemac_results = ' * bool(schema.returns)}{ops_struct(source)}::call({arguments});")
    returned = parts_of("schemac_results", len(schema.returns)) + [
        copies[each.name] for each in schema.unreturned_writes
    ]
    return lines + returning(returned)
