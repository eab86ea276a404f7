"""Makes the out, functional and in-place variants that `autogen` names."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, count
from string import ascii_lowercase
from typing import NamedTuple

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.ir.operator import EXPLICIT, IMPLICIT
from schemac.ir.schema import FUNCTIONAL_SUFFIX
from schemac.passes.families import Family, families, is_view
from schemac.passes.validation.schemas import check_argument_names

_argument = lru_cache(maxsize=1024)(ir.Argument)  # most variants share the same few arguments
# Missing variants are made from the first of these kinds that a family has.
_BEST_SOURCE_FIRST: tuple[ir.Kind, ...] = ("mutable", "inplace", "functional", "out", "scratch")


class SynthesizeVariants(NamedTuple):
    """Adds the operators that `autogen` names.

    For `f(Tensor x) -> Tensor`, `autogen: f.out` adds `f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)`.
    """

    skips_implicit: bool  # `autogen` is ignored where all variants are implicit composites and none is tagged `core`
    makes_inplace: bool  # `autogen` may name an in-place variant
    keeps_module: bool  # a variant has the `python_module` of the operator that it is made from
    name: str = "variants"

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        taken = {operator.name.identifier for operator in library.operators}
        generated: list[ir.Operator] = []
        for members in families(library.operators, context.profile):
            if not (self.skips_implicit and all(map(_is_only_a_decomposition, members))):
                generated += _generate(members, taken, self, context)
        return evolve(library, operators=library.operators + tuple(generated))


VARIANTS_AS_IN_PYTORCH = SynthesizeVariants(skips_implicit=True, makes_inplace=False, keeps_module=False)


def _is_only_a_decomposition(operator: ir.Operator) -> bool:
    """Whether an operator has an implicit composite kernel and is not tagged `core`."""
    return IMPLICIT in operator.keys and "core" not in operator.tags


def _generate(
    members: list[ir.Operator], taken: set[str], settings: SynthesizeVariants, context: Context
) -> Iterator[ir.Operator]:
    """Yields the variants that one family requests under `autogen`, and adds their identifiers to `taken`.

    It also reports requests that cannot be met, and a family that can have no out variant for lack of a tensor result.
    """
    family: Family = {member.schema.kind: member for member in members}
    requests = {name.text: member for member in members for name in member.autogen}
    if not requests and "out" in family:
        return
    source = next(filter(None, map(family.get, _BEST_SOURCE_FIRST)))
    if len(source.schema.written) > 1 and "functional" in family and family["functional"].has_formula_keys:
        source = family["functional"]  # so that the out variant writes each result to an out tensor, and to no input
    if "out" not in family and not _has_tensor_result(source.schema) and _can_generate(members, context):
        hint = "if it needs none, list it under `exempt.no-tensor-result` in the profile"
        context.report(source, "no-tensor-result", f"`{source.name}` can have no out variant", hint=hint)
    if not requests:
        return
    schemas = _missing_variants(family, source, settings.makes_inplace) if _can_generate(members, context) else ()
    offers = {schema.name.text: schema for schema in schemas}
    _check_requests(requests, offers, members, taken, context)
    lead = next((member for member in members if member.structured), None)
    for name, schema in offers.items():
        if name in requests and schema.name.identifier not in taken:
            taken.add(schema.name.identifier)
            variant = _variant(schema, source, lead, settings.keeps_module, context)
            check_argument_names(variant, context)  # an input may already be called `out`
            yield variant


def _can_generate(members: list[ir.Operator], context: Context) -> bool:
    """Whether a family may get variants. Most views may not, nor may a family whose C++ is all bound by hand."""
    profile = context.profile
    if any(
        is_view(member, profile) and not profile.matches("view_with_variants", member.name.name) for member in members
    ):
        return False
    return not all(member.manual_cpp_binding for member in members)


def _check_requests(
    requests: dict[str, ir.Operator],
    offers: dict[str, ir.Schema],
    members: list[ir.Operator],
    taken: set[str],
    context: Context,
) -> None:
    """Reports each requested variant that is not among the `offers`, or whose name another operator has."""
    made = {member.name.text for member in members if member.is_generated}
    for name, asker in requests.items():
        is_taken = name.replace(".", "_") in taken
        if name in made or (name in offers and not is_taken):
            continue
        reason = "has the name of another operator" if is_taken else f"cannot be generated from `{asker.name}`"
        hint = f"it can make {', '.join(f'`{offer}`' for offer in offers)}" if offers else ""
        context.report(asker, "bad-autogen", f"`{name}` {reason}", "autogen", word=name, hint=hint)


def _has_tensor_result(schema: ir.Schema) -> bool:
    return schema.kind == "inplace" or any(result.leaf == "Tensor" for result in schema.returns)


def _missing_variants(family: Family, source: ir.Operator, makes_inplace: bool) -> Iterator[ir.Schema]:
    """Yields the schemas of the variants that a family lacks and that can be made from `source`."""
    schema = source.schema
    if schema.kind == "inplace" and not schema.written:
        return
    if not schema.outs and "out" not in family and _has_tensor_result(schema):
        yield _out_variant(source)
    # To make a functional variant from an out variant, a structured `meta` must say what to allocate.
    if "functional" not in family and (source.structured or not schema.outs):
        yield _functional_variant(schema)
    if "inplace" not in family and (source.structured or "functional" in family) and makes_inplace:
        functional = family["functional"].schema if "functional" in family else _functional_variant(schema)
        types = [value.annotated_type for value in functional.positional[:1] + functional.returns]
        if types == [ir.TENSOR, ir.TENSOR] and len(functional.returns) == 1 and not functional.written:
            yield _inplace_variant(functional)


def _out_variant(source: ir.Operator) -> ir.Schema:
    """Returns the schema of the out variant of a functional, in-place or mutable operator.

    Each tensor result becomes an out argument. If `source` is not in place, the out arguments are also returned only
    where all results are plain Tensors.
    """
    schema = source.schema
    name = ir.OperatorName(schema.name.stem, f"{schema.name.overload}_out" if schema.name.overload else "out")
    if schema.kind == "inplace":
        target = schema.written[0]
        positional = tuple(_unaliased(argument) if argument is target else argument for argument in schema.positional)
        out = _argument("out", target.annotated_type)
        return ir.Schema(name, positional, (*source.keywords, out), schema.returns)
    outs, returns = [], []
    returns_outs = all(result.type == ir.TENSOR for result in schema.returns)
    for index, (result, alias) in enumerate(zip(schema.returns, _fresh_aliases(schema), strict=False)):
        if result.leaf != "Tensor":
            returns.append(result)
            continue
        outs.append(_argument(f"out{index}" if len(schema.returns) > 1 else "out", _mutable_type(result.type, alias)))
        if returns_outs:
            returns.append(_argument("", outs[-1].annotated_type))
    positional = schema.positional if schema.kind == "mutable" else tuple(map(_unaliased, schema.positional))
    return ir.Schema(name, positional, (*source.keywords, *outs), tuple(returns))


def _functional_variant(schema: ir.Schema) -> ir.Schema:
    """Returns the schema of the functional variant, which returns all that `schema` returns or writes to."""
    name = schema.name.stem + (FUNCTIONAL_SUFFIX if schema.kind == "mutable" else "")
    overload = schema.name.overload
    if schema.outs:
        overload = "" if overload == "out" else overload.removesuffix("_out")
    updates = [ir.Argument(f"{written.name}_out", written.type) for written in schema.unreturned_writes]
    return ir.Schema(
        ir.OperatorName(name, overload),
        tuple(map(_unaliased, schema.positional)),
        tuple(map(_unaliased, schema.inputs[len(schema.positional) :])),
        (*map(_unaliased, schema.returns), *updates),
    )


def _inplace_variant(schema: ir.Schema) -> ir.Schema:
    """Returns the schema of the variant that writes the result of a functional `schema` to its first argument."""
    first, *others = schema.positional
    written = _mutable_type(first.type, next(_fresh_aliases(schema)))
    return evolve(
        schema,
        name=evolve(schema.name, name=f"{schema.name.stem}_"),
        positional=(evolve(first, annotated_type=written), *others),
        returns=(ir.Argument("", written),),
    )


def _unaliased(argument: ir.Argument) -> ir.Argument:
    """Returns an argument without its alias annotation."""
    return _argument(argument.name, argument.type, argument.default) if argument.alias else argument


@lru_cache(maxsize=1024)
def _mutable_type(type_: ir.Type, alias: str) -> ir.Type:
    """Returns a type annotated as written to: `Tensor(a!)[]` for `Tensor[]` and the alias set `a`."""
    if isinstance(type_, ir.ListType | ir.OptionalType):
        return evolve(type_, element=_mutable_type(type_.element, alias))
    return ir.AliasedType(type_, ir.Alias((alias,), is_write=True))


def _fresh_aliases(schema: ir.Schema) -> Iterator[str]:
    """Yields, without end, names for alias sets that the schema's arguments do not use."""
    used = {name for argument in schema.arguments if argument.alias for name in argument.alias.sets}
    names = chain(ascii_lowercase, (f"a{number}" for number in count()))
    return (name for name in names if name not in used)


def _variant(
    schema: ir.Schema, source: ir.Operator, lead: ir.Operator | None, keeps_module: bool, context: Context
) -> ir.Operator:
    """Returns the operator for a generated schema.

    It delegates to `lead`, the family's structured operator, if there is one. Otherwise it gets a composite kernel.
    """
    kernel = schema.name.identifier if schema.outs else schema.name.name
    if schema.takes("SymInt"):
        kernel += "_symint"
    return ir.Operator(
        schema=schema,
        namespace=source.namespace,
        origin=source.origin,
        kernels=() if lead else (ir.Kernel(EXPLICIT, kernel, is_implied=True),),
        tags=(source.tags & context.profile.inherited_tags).union(["generated"], schema.variant_tags),
        structured_delegate=lead.name if lead else None,
        device_guard=lead is not None,
        device_check=lead.device_check if lead else "NoCheck",
        python_module=source.python_module if keeps_module else None,
        use_const_ref_for_mutable_tensors=source.use_const_ref_for_mutable_tensors,
        doc=source.doc,
        is_generated=True,
    )
