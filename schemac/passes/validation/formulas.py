"""Rules for an entry with `elementwise` or `formula`. The formula itself is read by a pass of its own."""

from schemac import ir
from schemac.base.diagnostics import did_you_mean
from schemac.context.library import LibraryContext
from schemac.ir.defaults import DTYPE_CONSTANTS

MAX_TENSORS = 32
_ELEMENTWISE_TYPES = ("Tensor", "Scalar", "int", "float", "bool")
_TYPES = {
    "elementwise": _ELEMENTWISE_TYPES,
    "formula": (*_ELEMENTWISE_TYPES, *[f"{name}?" for name in _ELEMENTWISE_TYPES], "Tensor[]"),
}


def check_formula(operator: ir.Operator, context: LibraryContext) -> None:
    """Checks the keys, schema and dtypes of an entry that has `elementwise`, `formula` or `dtypes`."""
    if not operator.has_formula_keys:
        return
    key, schema = operator.formula_key, operator.schema
    if key is None:
        context.report(operator, "formula-entry", "`dtypes` is for a formula, and there is no `elementwise`", "dtypes")
    elif schema.outs or (key == "elementwise" and schema.kind != "functional"):
        hint = "write it on the functional variant, and name this one under `autogen`"
        message = "a formula cannot write to an argument" if key == "elementwise" else "a formula takes no `out`"
        context.report(operator, "formula-entry", message, key, hint=hint)
    else:
        _check_keys(operator, context)
        _check_arguments(operator, key, context)
        _check_results(operator, context)
        _check_dtypes(operator, context)


def _check_keys(operator: ir.Operator, context: LibraryContext) -> None:
    """Reports keys that say by hand what the formula already decides."""
    is_general = operator.formula_text is not None
    clashes = {
        "ufunc_inner_loop": bool(operator.ufunc_loops),
        "elementwise": is_general and operator.elementwise is not None,
        "dtypes": is_general and operator.dtypes != context.profile.formula_dtypes,
        "precomputed": bool(operator.precomputed),
        "structured_inherits": operator.structured_inherits not in (None, "TensorIteratorBase"),
        "structured_delegate": operator.structured_delegate is not None and is_general,
        "dispatch": any(key == "Meta" or key.startswith("Composite") for key in operator.keys),
    }
    for key in filter(clashes.get, clashes):
        context.report(operator, "formula-entry", f"the formula takes the place of this `{key}`", key)
    if is_general and operator.autogen and (operator.schema.written or operator.schema.takes_tensor_lists):
        message = "a formula that updates its arguments or takes lists has no variants"
        context.report(operator, "formula-entry", message, "autogen")


def _check_arguments(operator: ir.Operator, key: str, context: LibraryContext) -> None:
    """Reports arguments that a formula cannot have."""
    schema = operator.schema
    for argument in schema.inputs:
        may_be_annotated = key == "formula" and argument.is_mutable and argument.type.text in ("Tensor", "Tensor[]")
        if (argument.type if may_be_annotated else argument.annotated_type).text not in _TYPES[key]:
            message, hint = f"a formula cannot take `{argument.annotated_type}`", f"it takes {', '.join(_TYPES[key])}"
            context.report(operator, "formula-entry", message, word=argument.name, hint=hint)
        elif schema.takes_tensor_lists and argument.is_mutable and argument.type == ir.TENSOR:
            message = "a formula over lists cannot update a single tensor, as it runs once for each item"
            context.report(operator, "formula-entry", message, word=argument.name)


def _check_results(operator: ir.Operator, context: LibraryContext) -> None:
    """Reports results that a formula cannot have, and too few or too many tensors."""
    schema = operator.schema
    wanted = "Tensor[]" if schema.takes_tensor_lists else "Tensor"
    has_tensor = any(argument.type.text == wanted for argument in schema.inputs)
    are_new = all(result.annotated_type.text == wanted for result in schema.returns)
    if not (has_tensor and are_new and (schema.returns or schema.written)):
        context.report(operator, "formula-entry", f"a formula takes at least one {wanted}, and returns new {wanted}s")
    if sum(value.leaf == "Tensor" for value in schema.inputs + schema.returns + schema.written) > MAX_TENSORS:
        context.report(operator, "limit", f"a formula has more than {MAX_TENSORS} tensors, results included")


def _check_dtypes(operator: ir.Operator, context: LibraryContext) -> None:
    """Reports each word of `dtypes` that is not a dtype of formulas, nor a class of such dtypes."""
    known = context.profile.formula_dtypes
    for word in operator.dtypes:
        if not set(context.profile.dtype_classes.get(word, [word])).issubset(known):
            hint = did_you_mean(DTYPE_CONSTANTS.get(word, word), known) or f"it can have {', '.join(known)}"
            context.report(operator, "unknown-dtype", f"a formula cannot have `{word}`", "dtypes", word=word, hint=hint)
