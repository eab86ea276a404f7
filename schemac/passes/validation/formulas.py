"""Rules for an entry with `elementwise`. The formula itself is read by a pass of its own."""

from schemac import ir
from schemac.base.diagnostics import did_you_mean
from schemac.context.library import LibraryContext
from schemac.ir.defaults import DTYPE_CONSTANTS

MAX_TENSORS = 32
_TYPES = ("Tensor", "Scalar", "int", "float", "bool")


def check_formula(operator: ir.Operator, context: LibraryContext) -> None:
    """Checks the keys, schema and dtypes of an entry that has `elementwise` or `dtypes`."""
    if not operator.has_formula_keys:
        return
    if operator.elementwise is None:
        context.report(operator, "formula-entry", "`dtypes` is for a formula, and there is no `elementwise`", "dtypes")
    elif operator.schema.kind != "functional":
        hint = "write it on the functional variant, and name this one under `autogen`"
        context.report(operator, "formula-entry", "a formula cannot write to an argument", "elementwise", hint=hint)
    else:
        _check_keys(operator, context)
        _check_schema(operator, context)
        _check_dtypes(operator, context)


def _check_keys(operator: ir.Operator, context: LibraryContext) -> None:
    """Reports keys that say by hand what the formula already decides."""
    clashes = {
        "ufunc_inner_loop": len(operator.ufunc_loops) > 1,
        "precomputed": bool(operator.precomputed),
        "structured_inherits": operator.structured_inherits != "TensorIteratorBase",
        "dispatch": any(key == "Meta" or key.startswith("Composite") for key in operator.keys),
    }
    for key in filter(clashes.get, clashes):
        context.report(operator, "formula-entry", f"the formula takes the place of this `{key}`", key)


def _check_schema(operator: ir.Operator, context: LibraryContext) -> None:
    """Reports arguments and results that a formula cannot have, and too many tensors."""
    schema = operator.schema
    for argument in schema.inputs:
        if argument.annotated_type.text not in _TYPES:
            message, hint = f"a formula cannot take `{argument.annotated_type}`", f"it takes {', '.join(_TYPES)}"
            context.report(operator, "formula-entry", message, word=argument.name, hint=hint)
    if {result.annotated_type for result in schema.returns} != {ir.TENSOR} or not schema.takes("Tensor"):
        context.report(operator, "formula-entry", "a formula takes at least one Tensor, and returns new Tensors")
    if sum(value.leaf == "Tensor" for value in schema.inputs + schema.returns) > MAX_TENSORS:
        context.report(operator, "limit", f"a formula has more than {MAX_TENSORS} tensors, results included")


def _check_dtypes(operator: ir.Operator, context: LibraryContext) -> None:
    """Reports each word of `dtypes` that is not a dtype of formulas, nor a class of such dtypes."""
    known = context.profile.formula_dtypes
    for word in operator.ufunc_loops[-1].dtypes:
        if not set(context.profile.dtype_classes.get(word, [word])).issubset(known):
            hint = did_you_mean(DTYPE_CONSTANTS.get(word, word), known) or f"it can have {', '.join(known)}"
            context.report(operator, "unknown-dtype", f"a formula cannot have `{word}`", "dtypes", word=word, hint=hint)
