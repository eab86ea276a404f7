"""Wrappers that make one variant out of another."""

from schemac import ir
from schemac.backends.registration.wrapper import Wrapper, Wrappers, ops_struct, parts_of
from schemac.lowering.names import cpp_parameter


def from_functional(wrappers: Wrappers, group: ir.Group, key: str) -> Wrapper:
    """Calls the functional variant, and copies each result to where this variant writes it."""
    schema, functional = wrappers.operator.schema, group.functional
    arguments = ", ".join(_passed(each, wrappers) for each in functional.schema.arguments)
    lines = [f"auto results_ = {ops_struct(functional)}::call({arguments});"]
    results = parts_of("results_", len(functional.schema.returns))
    # The functional variant returns what this one returns, and then what this one only writes.
    targets = [next(filter(result.aliases, schema.arguments), None) for result in schema.returns]
    targets += schema.unreturned_writes
    may_cast = str(bool(group.lead.ufunc_loops)).lower()
    for target, result in zip(targets, results, strict=True):
        if target is not None:
            write = f"schemac::Write{{{wrappers.label}, {str(target in schema.outs).lower()}, {may_cast}}}"
            lines.append(f"{write}({cpp_parameter(target.name)}, {result});")
    returned = [
        cpp_parameter(target.name) if target else result for target, result in zip(targets, results, strict=True)
    ]
    return wrappers.define(key, lines + wrappers.returning(returned[: len(schema.returns)]))


def _passed(argument: ir.Argument, wrappers: Wrappers) -> str:
    """An out variant has no tensor options; they are those of its out tensor."""
    name, schema = cpp_parameter(argument.name), wrappers.operator.schema
    if name in wrappers.names:
        return name
    getter = {"dtype": "scalar_type()", "layout": "layout()", "device": "device()"}.get(name)
    return (
        f"{cpp_parameter(schema.outs[0].name)}.{getter}"
        if getter and schema.outs[0].type == ir.TENSOR
        else "std::nullopt"
    )


def from_mutating(wrappers: Wrappers, group: ir.Group, key: str) -> Wrapper:
    """The functional variant: it lets the in-place or mutable one write to copies."""
    source = _written_by_hand(group)
    schema = source.schema
    copies = {each.name: f"{each.name}_copy_" for each in schema.written}
    lines = [f"auto {copy} = schemac::clone({cpp_parameter(name)});" for name, copy in copies.items()]
    arguments = ", ".join(copies.get(each.name, cpp_parameter(each.name)) for each in schema.arguments)
    lines.append(f"{'auto results_ = ' * bool(schema.returns)}{ops_struct(source)}::call({arguments});")
    returned = parts_of("results_", len(schema.returns)) + [copies[each.name] for each in schema.unreturned_writes]
    return wrappers.define(key, lines + wrappers.returning(returned))


def meta_from_void(wrappers: Wrappers, group: ir.Group) -> Wrapper | None:
    """An operator that returns nothing needs no Meta kernel, and so neither must its functional variant."""
    schema = _written_by_hand(group).schema
    if schema.returns:
        return None
    copies = [f"schemac::clone({cpp_parameter(each.name)})" for each in schema.written]
    return wrappers.define("Meta", wrappers.returning(copies))


def _written_by_hand(group: ir.Group) -> ir.Operator:
    return next(each for each in (group.mutable, group.inplace) if each and not each.is_generated)
