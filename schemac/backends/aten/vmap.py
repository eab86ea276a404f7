"""The `vmap` backend: for each operator, a template that turns a batching rule into a kernel."""

from collections.abc import Iterator

from schemac import ir
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, names_of, ops_struct, returning, tensor_names
from schemac.emit.signatures import has_cpp_signature
from schemac.lowering.conventions import Conventions

# The types of arguments that a batching rule takes, and of results that it returns, together with a batch dimension.
_BATCHED_ARGUMENTS = ("Tensor", "Tensor?")
_BATCHED_RESULTS = ("Tensor", "Tensor[]")


class Vmap:
    """Writes VmapGeneratedPlumbing.h."""

    name = "vmap"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        kernels = [
            _kernel(operator, context.conventions)
            for operator in library.operators
            if not self.skips(operator, library, context) and has_cpp_signature(operator, context)
        ]
        yield context.render("vmap", support=context.support_code("vmap"), body="\n\n".join(kernels))

    def skips(self, operator: ir.Operator, library: ir.Library, context: AtenContext) -> str | None:
        schema = operator.schema
        if not tensor_names(schema.arguments):
            return "it takes no tensor"
        if not schema.returns:
            return None
        if "inplace_view" in operator.tags:
            return "it changes a view in place"
        has_other_results = any(result.leaf != "Tensor" for result in schema.returns)
        if has_other_results and operator.name.text not in context.profile.vmap_mixed_results:
            return "it returns more than tensors"
        is_plain = schema.kind == "functional" or (schema.kind == "inplace" and schema.written == schema.arguments[:1])
        return None if is_plain else "it writes to more than its first argument"


def _kernel(operator: ir.Operator, conventions: Conventions) -> str:
    """Returns a kernel template that unwraps the batched arguments, calls a batching rule, and wraps its results."""
    schema, signature = operator.schema, conventions.dispatcher.signature(operator)
    names = names_of(schema.arguments)
    lines = [
        f'const schemac::PlumbingLevel schemac_level("{_label(schema)}");',
        f"if (!schemac_level.batches_any({', '.join(tensor_names(schema.arguments))})) {{",
        f"  return {ops_struct(operator)}::call({', '.join(names)});",
        "}",
    ]
    passed = []
    for name, argument in zip(names, schema.arguments, strict=True):
        if argument.type.text in _BATCHED_ARGUMENTS:
            value_and_dim = f"schemac_{name}_value, schemac_{name}_dim"
            lines.append(f"auto [{value_and_dim}] = schemac_level.unwrap({name});")
            passed.append(value_and_dim)
        else:
            passed.append(name)
    call = f"schemac_rule({', '.join(passed)});"
    if schema.returns and schema.kind == "functional":
        lines += [f"auto schemac_results = {call}", *returning(list(_results(schema)))]
    else:
        lines += [call, *returning(names[: len(schema.returns)])]
    head = f"{signature.returns} {operator.name.identifier}_generated_plumbing({signature.definition})"
    return function(f"template <typename schemac_rule_t, schemac_rule_t schemac_rule>\n{head}", lines)


def _label(schema: ir.Schema) -> str:
    """Returns the caller's name for the error about a tensor that escaped its vmap. PyTorch's tests match it."""
    if not schema.returns:
        return "gen_vmap_plumbing_no_returns"
    return "gen_vmap_inplace_plumbing" if schema.kind == "inplace" else "gen_vmap_plumbing"


def _results(schema: ir.Schema) -> Iterator[str]:
    """Yields each result from the rule's tuple, in which a batched result is followed by its batch dimension."""
    index = 0
    for result in schema.returns:
        value = f"std::get<{index}>(std::move(schemac_results))"
        is_batched = result.type.text in _BATCHED_RESULTS
        yield f"schemac_level.wrap({value}, std::get<{index + 1}>(schemac_results))" if is_batched else value
        index += 2 if is_batched else 1


BACKEND = Vmap()
