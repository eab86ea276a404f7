"""Rules for a schema as a whole."""

import keyword

from schemac import ir
from schemac.context import Context
from schemac.ir.schema import FUNCTIONAL_SUFFIX, SCRATCH_PREFIX
from schemac.lowering.names import (
    CPP_KEYWORDS,
    SCHEMA_KEYWORDS,
    TAKEN_BY_GENERATED_CODE,
    cpp_parameter,
    has_reserved_prefix,
    python_parameter,
)
from schemac.passes.validation.names import prefix_message

_RESERVED = CPP_KEYWORDS | SCHEMA_KEYWORDS | TAKEN_BY_GENERATED_CODE | frozenset(keyword.kwlist)


def check_name(operator: ir.Operator, context: Context) -> None:
    """Reports a name or overload name that is reserved, or that suggests another kind of operator."""
    name = operator.name
    if name.name in _RESERVED:
        context.report(operator, "reserved-name", f"C++, Python or generated code needs the name `{name.name}`")
    elif has_reserved_prefix(name.name) or has_reserved_prefix(name.identifier):
        context.report(operator, "reserved-name", prefix_message(name.identifier))
    if name.overload in SCHEMA_KEYWORDS or name.overload == "default" or name.overload[:2] == "__":
        message = f"PyTorch does not allow the overload name `{name.overload}`"
        context.report(operator, "reserved-name", message, word=name.overload)
    if name.name.endswith("_out"):
        hint = f"did you mean `{name.name.removesuffix('_out')}.out`?"
        context.report(operator, "reserved-suffix", "`_out` is how C++ names out variants", hint=hint)
    if name.name[:3] == "__i" and name.is_dunder and not name.is_inplace:
        context.report(operator, "reserved-suffix", f"`{name.name}` looks like an augmented assignment, but is none")
    is_named_functional = "functional" in name.overload or name.name.endswith(f"{FUNCTIONAL_SUFFIX}_")
    if is_named_functional and operator.schema.kind != "functional":
        context.report(operator, "functional-name", f"`{name}` is named functional, but writes to an argument")


def check_argument_names(operator: ir.Operator, context: Context) -> None:
    """Reports arguments whose names clash, as written or with the names that generated C++ and Python use."""
    schema = operator.schema
    names = [argument.name for argument in schema.arguments]
    if any(name[-1] == "_" for name in names):  # `new_` would clash with `new`, which C++ calls `new_` too
        names = [python_parameter(cpp_parameter(name)) for name in names]
    if "self" in names and context.profile.python_self in names and not context.profile.skips_python(operator):
        names[names.index("self")] = context.profile.python_self
    if operator.tensor_options:
        names += ["options", "requires_grad"]
    if len(set(names)) < len(names):
        name = next(name for name in names if names.count(name) > 1)
        first, second = (operator.origin.locate("func", word=name, skip=skip) for skip in (0, 1))
        message = f"two arguments would be called `{name}`"
        context.report(operator, "duplicate-argument", message, word=name, related=None if first == second else second)
    elif "requires_grad" in names and not operator.tensor_options and not context.profile.skips_python(operator):
        message = "`requires_grad` is a keyword that Python adds to factories"
        context.report(operator, "python-keyword", message, word="requires_grad")


def check_argument_order(operator: ir.Operator, context: Context) -> None:
    """Reports arguments out of order: a required one after a default, or an input after an out argument.

    It also reports `...`, which ATen does not allow, and which no schema may combine with defaults.
    """
    schema = operator.schema
    has_default = False
    for argument in schema.positional:
        if argument.default:
            has_default = True
        elif has_default and not isinstance(argument.type, ir.ListType):  # PyTorch allows this of lists
            message = f"`{argument.name}` has no default, but follows an argument that has one"
            context.report(operator, "default-order", message, word=argument.name, hint="put it after `*`")
    if schema.is_vararg or schema.is_varret:
        context.report(operator, "aten-type", "ATen's operators cannot have `...`")
        if schema.is_vararg and any(argument.default for argument in schema.arguments):
            context.report(operator, "default-order", "a schema with `...` can have no defaults")
    if schema.outs and schema.keyword_only[-len(schema.outs) :] != schema.outs:
        context.report(operator, "out-order", "out arguments must come last", word=schema.outs[0].name)


def check_returns(operator: ir.Operator, context: Context) -> None:
    """Checks the names and alias annotations of the returns."""
    schema = operator.schema
    if len(schema.returns) > 1:
        _check_return_names(operator, context)
    for result in schema.returns:
        if result.alias is not None:
            _check_aliased_return(result, operator, context)


def _check_return_names(operator: ir.Operator, context: Context) -> None:
    names = [result.name for result in operator.schema.returns if result.name]
    if len(set(names)) < len(names):
        context.report(operator, "duplicate-argument", "two returns have the same name")
    elif 0 < len(names) < len(operator.schema.returns) and not context.profile.skips_python(operator):
        context.report(operator, "mixed-return-names", "name all returns or none, as Python makes fields of them")


def _check_aliased_return(result: ir.Argument, operator: ir.Operator, context: Context) -> None:
    """Reports a return whose alias annotation is ambiguous, or that is mutable where it may not be."""
    schema = operator.schema
    sources = [argument for argument in schema.arguments if argument.aliases(result)]
    if result.alias and not result.alias.sets:
        hint = "write `Tensor(a!)` on both the argument and the return"
        context.report(operator, "bad-type", "a bare `!` on a return says nothing of what is returned", hint=hint)
    elif len(sources) > 1:
        message = f"a return aliases both `{sources[0].name}` and `{sources[1].name}`"
        context.report(operator, "mutable-return", message, word=sources[1].name)
    elif not result.is_mutable:
        return
    elif not all(other.is_mutable for other in schema.returns):
        context.report(operator, "mutable-return", "either all returns are mutable or none is")
    elif not sources or not (sources[0].name == "self" or sources[0] in schema.outs):
        hint = "is a `*` missing before an out argument?"
        context.report(operator, "mutable-return", "a mutable return must be `self` or an out argument", hint=hint)


def check_outs(operator: ir.Operator, context: Context) -> None:
    """Reports an operator whose name or returns do not fit its mutable keyword arguments."""
    schema = operator.schema
    if not schema.outs:
        if schema.written and (keywords := [argument for argument in schema.keyword_only if argument.is_mutable]):
            message = "a mutable keyword is an out argument: it has no default, and no other tensor is returned"
            context.report(operator, "out-return", message, word=keywords[0].name)
        return
    if schema.name.is_inplace:
        context.report(operator, "inplace-self", "an in-place operator cannot have out arguments")
    elif any(out.type != ir.TENSOR for out in schema.outs):
        if schema.returns:
            context.report(operator, "out-return", "with an out argument that is not a plain Tensor, return `()`")
    else:
        outs = [out for out in schema.outs if not out.name.startswith(SCRATCH_PREFIX)]
        if len(outs) != len(schema.returns) or not all(map(ir.Argument.aliases, schema.outs, schema.returns)):
            hint = f"write `-> ({', '.join(out.annotated_type.text for out in outs)})`"
            context.report(operator, "out-return", "an out variant returns its out arguments, in order", hint=hint)


def check_writes(operator: ir.Operator, context: Context) -> None:
    """Reports a mutable argument before `self`, and an in-place operator that treats `self` wrongly."""
    schema = operator.schema
    if not schema.written and not schema.name.is_inplace:
        return
    self = schema.self_argument
    if self and any(argument.is_mutable for argument in schema.positional[: schema.positional.index(self)]):
        message = "an argument before `self` cannot be mutable"
        context.report(operator, "mutable-before-self", message, word=schema.written[0].name)
    if not schema.name.is_inplace:
        return
    if self is None or not self.is_mutable:
        hint = "write `Tensor(a!) self`"
        context.report(operator, "inplace-self", "an in-place operator needs a mutable `self`", hint=hint)
    elif self.type == ir.TENSOR and not (len(schema.returns) == 1 and self.aliases(schema.returns[0])):
        hint = f"write `-> {self.annotated_type}`"
        context.report(operator, "inplace-self", "an in-place operator returns `self`", hint=hint)
    elif self.type != ir.TENSOR and schema.returns:
        context.report(operator, "inplace-self", f"an in-place operator on `{self.type}` returns `()`")


def check_effect(operator: ir.Operator, context: Context) -> None:
    """Warns of an operator that takes tensors, but neither returns anything nor marks an argument as mutable."""
    schema = operator.schema
    if not (schema.returns or schema.written or schema.outs or schema.is_varret) and schema.takes("Tensor"):
        message = f"`{operator.name}` returns nothing and marks nothing mutable, so torch.compile may drop its calls"
        hint = "write `Tensor!` for each tensor that it writes to"
        context.report(operator, "void-without-writes", message, hint=hint, severity="warning")


RULES = (check_effect, check_name, check_argument_names, check_argument_order, check_returns, check_outs, check_writes)
