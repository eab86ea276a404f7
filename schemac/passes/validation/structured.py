"""Rules for structured operators and ufuncs."""

from collections import Counter

from schemac import ir
from schemac.base.diagnostics import did_you_mean
from schemac.context import Context
from schemac.ir.defaults import DTYPE_CONSTANTS
from schemac.ir.operator import EXPLICIT_NON_FUNCTIONAL, IMPLICIT, IMPLICIT_NESTED

_LOOPS = "ufunc_inner_loop"
_UFUNC_TYPES = ("Tensor", "Scalar", "int", "float", "bool", "int?", "float?", "bool?")
_NOT_FOR_STRUCTURED = frozenset({"Meta", EXPLICIT_NON_FUNCTIONAL, IMPLICIT, IMPLICIT_NESTED})


def check_structured(operator: ir.Operator, context: Context) -> None:
    """Checks an entry's keys for structured kernels, according to its role in a structured group."""
    if not operator.has_formula_keys:  # each target has its own rule for formulas
        if operator.structured:
            _check_lead(operator, context)
        else:
            _check_plain_keys(operator, context)
    if operator.structured_delegate:
        _check_delegate(operator, context)
    if operator.in_structured_group:
        _check_member(operator, context)


def _check_plain_keys(operator: ir.Operator, context: Context) -> None:
    """Reports the first key of an unstructured operator that only a structured one may have."""
    if operator.structured_inherits:
        key = "structured_inherits"
    elif operator.precomputed:
        key = "precomputed"
    elif operator.ufunc_loops:
        key = _LOOPS
    else:
        return
    context.report(operator, "not-structured", f"`{key}` needs `structured: True`", key)


def _check_lead(operator: ir.Operator, context: Context) -> None:
    """Checks the operator that has `structured: True`, and so holds the kernels of its group."""
    if operator.schema.kind == "functional" and operator.ufunc_loops:
        message = "in PyTorch's tree, the loops belong to the structured out variant"
        context.report(operator, "functional-ufunc", message, _LOOPS)
    elif operator.schema.kind != "out":
        hint = "did you mean `structured_delegate`?"
        context.report(operator, "structured-kind", "only an out variant can be structured", "structured", hint=hint)
    for key in sorted(operator.keys & _NOT_FOR_STRUCTURED):
        message = f"a structured operator cannot have a {key} kernel"
        context.report(operator, "structured-kernel", message, "dispatch", word=key)
    if operator.precomputed:
        _check_precomputed(operator, context)
    if operator.ufunc_loops:
        _check_ufunc_schema(operator, context)
        _check_loops(operator, context)


def _check_delegate(operator: ir.Operator, context: Context) -> None:
    """Checks that an operator with `structured_delegate` may delegate, and has no kernel that its delegate gives it."""
    if operator.structured or operator.schema.outs:
        message = "a structured operator or an out variant cannot delegate"
        context.report(operator, "structured-kind", message, "structured_delegate")
    for key in sorted(operator.keys & context.profile.structured_keys):
        message = f"the {key} kernel comes from `{operator.structured_delegate}`"
        context.report(operator, "structured-kernel", message, "dispatch", word=key)


def _check_member(operator: ir.Operator, context: Context) -> None:
    """Reports keys and arguments that no variant in a structured group may have."""
    if not operator.device_guard:
        context.report(operator, "structured-key", "structured kernels always guard the device", "device_guard")
    if operator.manual_kernel_registration:
        message = "structured kernels cannot be registered by hand"
        context.report(operator, "structured-key", message, "manual_kernel_registration")
    if operator.schema.outs and operator.schema.written:
        message = "a structured kernel writes only to its out arguments"
        context.report(operator, "structured-writes", message, word=operator.schema.written[0].name)
    if operator.tensor_options:
        context.report(operator, "structured-key", "structured kernels cannot take tensor options", word="dtype")


def _check_precomputed(operator: ir.Operator, context: Context) -> None:
    """Checks that each line of `precomputed` replaces an input or comes last, and that its values have free names."""

    def report(index: int, word: str, message: str, hint: str = "") -> None:
        context.report(operator, "bad-precomputed", message, "precomputed", index, word=word, hint=hint)

    replaceable = {argument.name for argument in operator.schema.inputs} - {"self"}
    replaced = Counter(line.replaces for line in operator.precomputed)
    taken = {argument.name for argument in operator.schema.arguments if argument.name not in replaced}
    flags = set()
    for index, line in enumerate(operator.precomputed):
        if line.replaces is None and index < len(operator.precomputed) - 1:
            report(index, "", "only the last line can add values without replacing an argument")
        elif line.replaces is not None and (line.replaces not in replaceable or replaced[line.replaces] > 1):
            hint = did_you_mean(line.replaces, replaceable - {line.replaces})
            report(index, line.replaces, f"`{line.replaces}` is not an argument that can be replaced here", hint)
        for name in [value.name for value in line.values]:
            # Each value has a template parameter, which is its name in capitals.
            if name == name.upper():
                report(index, name, f"`{name}` needs a small letter")
            elif name in taken or name.upper() in flags:
                report(index, name, f"`{name}` is the name of another argument or value")
            flags.add(name.upper())


def _check_ufunc_schema(operator: ir.Operator, context: Context) -> None:
    """Reports arguments, results and keys that a ufunc cannot have, and a missing `structured_inherits`."""
    schema = operator.schema
    for argument in schema.inputs:
        if argument.annotated_type.text not in _UFUNC_TYPES:
            message, hint = (f"a ufunc cannot take `{argument.annotated_type}`", f"it takes {', '.join(_UFUNC_TYPES)}")
            context.report(operator, "ufunc-schema", message, word=argument.name, hint=hint)
    if operator.result_shape != "Tensor" or not schema.takes("Tensor") or schema.returns_view:
        context.report(operator, "ufunc-schema", "a ufunc takes at least one Tensor and returns one new Tensor")
    if operator.precomputed:
        context.report(operator, "ufunc-schema", "a ufunc has no `precomputed`", _LOOPS)
    if operator.structured_inherits is None:
        hint = "give it `structured_inherits: TensorIteratorBase`"
        context.report(operator, "ufunc-schema", "a ufunc's loops need a TensorIterator", _LOOPS, hint=hint)


def _check_loops(operator: ir.Operator, context: Context) -> None:
    """Checks the dtypes, keys and function names under `ufunc_inner_loop`."""
    known = [*context.profile.dtypes, *context.profile.dtype_classes]
    tensor_count = sum(argument.leaf == "Tensor" for argument in operator.schema.inputs)
    for loop in operator.ufunc_loops:
        for dtype in [word for word in loop.dtypes if word not in known]:
            hint = did_you_mean(DTYPE_CONSTANTS.get(dtype, dtype), known)
            message = f"unknown dtype `{dtype}`"
            context.report(operator, "unknown-dtype", message, _LOOPS, loop.key, word=dtype, hint=hint)
        if loop.key.startswith("CUDAFunctorOn") and tensor_count != 2:
            context.report(operator, "ufunc-loops", f"`{loop.key}` needs exactly two tensors", _LOOPS, word=loop.key)
    if len({loop.function for loop in operator.ufunc_loops if loop.key in ("Generic", "ScalarOnly")}) > 1:
        context.report(operator, "ufunc-names", "`Generic` and `ScalarOnly` must name one function", _LOOPS)


RULES = (check_structured,)
