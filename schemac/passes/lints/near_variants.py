"""Out and in-place variants that miss their functional variant by one argument."""

from schemac import ir
from schemac.context import Context
from schemac.passes.families import near_miss


def check_near_variants(library: ir.Library, context: Context) -> None:
    by_stem: dict[str, list[ir.Operator]] = {}
    for operator in library.operators:
        by_stem.setdefault(operator.name.stem, []).append(operator)
    for operators in by_stem.values():
        shapes = {each.call_shape for each in operators if each.schema.kind == "functional"}
        for variant in [each for each in operators if each.schema.kind in ("out", "inplace")]:
            is_alone = variant.call_shape not in shapes and not library.group_of(variant)
            if is_alone and (miss := near_miss(variant, _without(variant.schema.kind, operators))):
                message = f"`{variant.name}` is no variant of `{miss.functional.name}`, since {miss.cause}"
                context.report(
                    variant, "near-variant", message, word=miss.word, related=miss.functional, severity="warning"
                )


def _without(kind: ir.Kind, operators: list[ir.Operator]) -> list[ir.Operator]:
    """Those that have no variant of this kind already."""
    paired = {each.call_shape for each in operators if each.schema.kind == kind}
    return [each for each in operators if each.call_shape not in paired]
