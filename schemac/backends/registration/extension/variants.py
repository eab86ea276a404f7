"""Wrappers that make one variant out of another."""

from schemac import ir
from schemac.backends.registration.extension.wrapper import Wrapper, Wrappers
from schemac.lowering.cpp_code import ops_struct, parts_of, returning
from schemac.lowering.names import cpp_parameter
from schemac.lowering.variants import functional_arguments, on_copies, result_targets, returned_values, written_by_hand


def from_functional(wrappers: Wrappers, group: ir.Group, key: str) -> Wrapper:
    return wrappers.define(key, through_functional(wrappers, group))


def through_functional(wrappers: Wrappers, group: ir.Group) -> list[str]:
    """Calls the functional variant, and copies each result to where this variant writes it."""
    schema, functional = wrappers.operator.schema, group.functional
    arguments = functional_arguments(wrappers.operator, functional, {})
    lines = [f"auto schemac_results = {ops_struct(functional)}::call({arguments});"]
    results = parts_of("schemac_results", len(functional.schema.returns))
    may_cast = str(bool(group.lead.ufunc_loops)).lower()
    for target, result in zip(result_targets(schema), results, strict=True):
        if target is not None:
            write = f"schemac::Write{{{wrappers.label}, {str(target in schema.outs).lower()}, {may_cast}}}"
            lines.append(f"{write}({cpp_parameter(target.name)}, {result});")
    return lines + returning(returned_values(schema, results))


def from_mutating(wrappers: Wrappers, group: ir.Group, key: str) -> Wrapper:
    return wrappers.define(key, on_copies(written_by_hand(group), "schemac::clone"))


def meta_from_void(wrappers: Wrappers, group: ir.Group) -> Wrapper | None:
    """An operator that returns nothing needs no Meta kernel, and so neither must its functional variant."""
    schema = written_by_hand(group).schema
    if schema.returns:
        return None
    copies = [f"schemac::clone({cpp_parameter(each.name)})" for each in schema.written]
    return wrappers.define("Meta", returning(copies))
