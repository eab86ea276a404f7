"""The `vmap` backend: for each operator, a template that turns a batching rule into a kernel."""

from collections.abc import Iterator

from schemac import ir
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, names_of, ops_struct, returning, tensor_names
from schemac.emit.signatures import has_cpp_signature
from schemac.lowering.conventions import Conventions

# A rule gets each of these with its batch dimension, and gives each of the others so.
_UNWRAPPED, _WRAPPED = ("Tensor", "Tensor?"), ("Tensor", "Tensor[]")


class Vmap:
    name = "vmap"

    def emit(self, library: ir.Library, context: AtenContext) -> Iterator[File]:
        kernels = [
            _kernel(each, context.conventions)
            for each in library.operators
            if not self.skips(each, library, context) and has_cpp_signature(each, context)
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
        has_other_results = any(each.leaf != "Tensor" for each in schema.returns)
        if has_other_results and operator.name.text not in context.profile.vmap_mixed_results:
            return "it returns more than tensors"
        is_plain = schema.kind == "functional" or (schema.kind == "inplace" and schema.written == schema.arguments[:1])
        return None if is_plain else "it writes to more than its first argument"


def _kernel(operator: ir.Operator, conventions: Conventions) -> str:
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
        passed.append(f"schemac_{name}_value, schemac_{name}_dim" if argument.type.text in _UNWRAPPED else name)
        lines += [f"auto [{passed[-1]}] = schemac_level.unwrap({name});"] if passed[-1] != name else []
    call = f"schemac_rule({', '.join(passed)});"
    if schema.returns and schema.kind == "functional":
        lines += [f"auto schemac_results = {call}", *returning(list(_results(schema)))]
    else:
        lines += [call, *returning(names[: len(schema.returns)])]
    head = f"{signature.returns} {operator.name.identifier}_generated_plumbing({signature.definition})"
    return function(f"template <typename schemac_rule_t, schemac_rule_t schemac_rule>\n{head}", lines)


def _label(schema: ir.Schema) -> str:
    """PyTorch's tests look for these in the error for an escaped tensor."""
    if not schema.returns:
        return "gen_vmap_plumbing_no_returns"
    return "gen_vmap_inplace_plumbing" if schema.kind == "inplace" else "gen_vmap_plumbing"


def _results(schema: ir.Schema) -> Iterator[str]:
    index = 0
    for result in schema.returns:
        value = f"std::get<{index}>(std::move(schemac_results))"
        is_batched = result.type.text in _WRAPPED
        yield f"schemac_level.wrap({value}, std::get<{index + 1}>(schemac_results))" if is_batched else value
        index += 1 + is_batched


BACKEND = Vmap()
