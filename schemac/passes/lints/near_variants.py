"""Warns of out and in-place variants that differ from a functional operator of their name in only one argument.

Such operators are not paired, although their author most likely meant them to be.
"""

from schemac import ir
from schemac.context import Context
from schemac.passes.families import near_miss


def check_near_variants(library: ir.Library, context: Context) -> None:
    by_stem: dict[str, list[ir.Operator]] = {}
    for operator in library.operators:
        by_stem.setdefault(operator.name.stem, []).append(operator)
    for operators in by_stem.values():
        shapes = {operator.call_shape for operator in operators if operator.schema.kind == "functional"}
        for variant in [operator for operator in operators if operator.schema.kind in ("out", "inplace")]:
            is_alone = variant.call_shape not in shapes and not library.group_of(variant)
            if is_alone and (miss := near_miss(variant, _lacking_variant(variant.schema.kind, operators))):
                message = f"`{variant.name}` is no variant of `{miss.functional.name}`, since {miss.cause}"
                context.report(
                    variant, "near-variant", message, word=miss.word, related=miss.functional, severity="warning"
                )


def _lacking_variant(kind: ir.Kind, operators: list[ir.Operator]) -> list[ir.Operator]:
    """Returns the operators for which `operators` holds no variant of this kind with the same arguments."""
    paired = {operator.call_shape for operator in operators if operator.schema.kind == kind}
    return [operator for operator in operators if operator.call_shape not in paired]
