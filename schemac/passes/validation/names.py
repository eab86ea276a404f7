"""Rules for names that generated code could not use. Each binds only a run that writes such code.

Most arguments need no rule here, since a C++ parameter is renamed where it has to be.
"""

import keyword
import re
from collections.abc import Iterable, Sequence
from types import ModuleType

from schemac import ir
from schemac.context import Context
from schemac.diagnostics import Diagnostic, Origin
from schemac.lowering.header_names import HeaderNames, header_names
from schemac.lowering.names import (
    PACKAGE_MODULES,
    RESERVED_PREFIX,
    argument_variable,
    cpp_parameter,
    has_reserved_prefix,
)

_CPP_BACKENDS = frozenset({"cpp", "cpu", "cuda", "python", "registration"})
_MODULE_ATTRIBUTES = frozenset(
    {*dir(ModuleType), *vars(ModuleType("")), "__all__", "__file__", "__getattr__", "__path__"}
)
# The attributes that `torch.ops`, one of its namespaces and one of its operators have of their own.
OF_TORCH_OPS = _MODULE_ATTRIBUTES | {
    *("__iter__", "__module__", "_dir", "higher_order", "import_module", "load_library", "loaded_libraries")
}
OF_A_NAMESPACE = _MODULE_ATTRIBUTES | {"__iter__", "__module__", "__origin__", "__self__", "_dir", "name"}
OF_AN_OPERATOR = frozenset(
    {"op", "op_overloads", "overloads", "_dir", "_has_torchbind_op_overload", "_is_protocol", "_op"}
    | {"_overload_names", "_qualified_op_name", "_schemas"}
)
_OF_A_PACKAGE = _MODULE_ATTRIBUTES | PACKAGE_MODULES | {"__debug__"}
# The members of a view's ViewMeta class, and the parameters and types of its methods. PyTorch fixes these names.
_OF_A_VIEW_CLASS = frozenset(
    {"base", "forward", "has_symbolic_inputs", "inverse_return_mode", "mutated_view", "name", "out_index", "reverse"}
    | {"reapply_views", "to_out_index", "to_serializable_tuple", "SerializableTuple", "Tensor", "ViewMeta"}
)


def prefix_message(name: str) -> str:
    return f"`{name}` has the prefix `{RESERVED_PREFIX}`, which generated code keeps for itself"


def check_names(library: ir.Library, operators: Sequence[ir.Operator], context: Context) -> None:
    if "functionalization" in context.backends:
        for operator in operators:
            _check_view(operator, context)
    if context.backends.isdisjoint(_CPP_BACKENDS) and "pyi" not in context.backends:
        return
    if context.kind == "library":
        _check_modules(operators, context)
    if context.backends.isdisjoint(_CPP_BACKENDS):
        return
    taken = _taken_by_headers(operators, context)
    for operator in operators:
        _check_operator(operator, taken, context)
        _check_kernels(operator.kernels, operator.origin, taken, context)
    for addition in library.additions:
        _check_kernels(addition.kernels, addition.origin, taken, context)
    if context.kind == "library":
        _check_library(operators, taken, context)
        for operator in operators:
            _check_torch_ops(operator, context)


def _check_view(operator: ir.Operator, context: Context) -> None:
    """Each argument of a view but the first becomes a member of its ViewMeta class. A composite view has no class."""
    if operator.schema.returns_view and not operator.is_implicit:
        for argument in operator.schema.arguments[1:]:
            if argument.name in _OF_A_VIEW_CLASS or argument.name.endswith("_ViewMeta"):
                message = f"the view's ViewMeta class needs the name `{argument.name}`"
                context.report(operator, "reserved-name", message, word=argument.name)


def _taken_by_headers(operators: Sequence[ir.Operator], context: Context) -> HeaderNames:
    parts = ["common"]
    if any(operator.ufunc_loops for operator in operators):
        parts.append("loops")
    if "python" in context.backends:
        parts.append("python")
    return header_names(*parts)


def _check_library(operators: Sequence[ir.Operator], taken: HeaderNames, context: Context) -> None:
    name, namespace = context.library_name, context.cpp_namespace.partition("::")[0]
    if taken.takes_namespace(namespace):
        message = f"`{namespace}` cannot name a C++ namespace, as the headers of PyTorch, Python or the system use it"
    elif namespace in _inner_namespaces(operators):
        message = f"generated C++ has a namespace `{namespace}` inside the library's, which would hide that"
    elif name == "ATen":
        message = "the library's headers would hide PyTorch's, such as ATen/Functions.h"
    elif name in OF_TORCH_OPS or name == "_":
        message = f"`torch.ops.{name}` means something else to PyTorch"
    else:
        return
    hint = f"choose another name, such as `{name}_ops`"
    context.diagnostics.append(Diagnostic("library-name", message, context.origin.locate("library"), hint))


def _inner_namespaces(operators: Sequence[ir.Operator]) -> set[str]:
    """Those that are open where a structured kernel's class names its base, as `library::meta::structured_f`."""
    if not any(operator.structured for operator in operators):
        return set()
    return {"_ops", "meta", "native", *(["ufunc"] if any(operator.ufunc_loops for operator in operators) else [])}


def _check_operator(operator: ir.Operator, taken: HeaderNames, context: Context) -> None:
    name = operator.name
    for word in dict.fromkeys((name.name, name.identifier)):
        if taken.replaces(word) or word == "int64_t":
            context.report(operator, "reserved-name", _taken_message(word))
    for loop in operator.ufunc_loops:
        if operator.elementwise is None and taken.replaces_call(loop.function):
            context.report(
                operator, "reserved-name", _taken_message(loop.function), "ufunc_inner_loop", word=loop.function
            )
    if operator.precomputed:
        _check_precomputed(operator, taken, context)
    if operator.ufunc_loops:
        _check_ufunc_arguments(operator, context)


def _check_ufunc_arguments(operator: ir.Operator, context: Context) -> None:
    """In a ufunc called `arg_max`, the variable for an argument `max_stub` would hide the dispatch stub."""
    own_function = re.compile(rf"{operator.name.name}(_\w+)?_(stub|kernel|loop\d+|launch\d*)")
    for argument in operator.schema.inputs:
        if own_function.fullmatch(variable := argument_variable(argument.name)):
            message = f"`{argument.name}` would be `{variable}` in the ufunc's loops, which need that name"
            context.report(operator, "reserved-name", message, word=argument.name)


def _check_precomputed(operator: ir.Operator, taken: HeaderNames, context: Context) -> None:
    """Each value gives a field, a setter and a template parameter to one struct, and a parameter to `impl`."""
    values = [value for line in operator.precomputed for value in line.values]
    setters = {f"set_{cpp_parameter(value.name)}" for value in values}
    names = {named.name for named in (*operator.schema.arguments, *values)}
    for value in values:
        field = cpp_parameter(value.name)
        if has_reserved_prefix(value.name):
            context.report(operator, "reserved-name", prefix_message(value.name), "precomputed", word=value.name)
        elif field in {"precompute_out", *setters, *map(cpp_parameter, names - {value.name})}:
            message = f"the C++ for the precomputed values would use the name `{field}` twice"
            context.report(operator, "reserved-name", message, "precomputed", word=value.name)
        elif taken.replaces(flag := field.upper()):
            message = f"`{value.name}` gives its name to the template parameter `{flag}`, which is a macro"
            context.report(operator, "bad-precomputed", message, "precomputed", word=value.name)


def _check_kernels(kernels: Iterable[ir.Kernel], origin: Origin, taken: HeaderNames, context: Context) -> None:
    for kernel in kernels:
        if word := _taken_word(kernel, taken):
            place = origin.locate("func") if kernel.is_implied else origin.locate("dispatch", word=kernel.key)
            hint = "name another kernel under `dispatch`" if kernel.is_implied else ""
            if not (kernel.is_implied and (taken.replaces(word) or word == "int64_t")):  # reported for the operator
                context.diagnostics.append(Diagnostic("reserved-name", _taken_message(word), place, hint))


def _taken_word(kernel: ir.Kernel, taken: HeaderNames) -> str | None:
    """A structured kernel's class has a prefix, so any name will do for it."""
    if not kernel.is_structured and (taken.replaces_call(kernel.name) or kernel.name == "int64_t"):
        return kernel.name
    if not kernel.namespace:
        return None
    outer, *inner = kernel.namespace.split("::")
    return outer if taken.takes_namespace(outer) else next(filter(taken.replaces, inner), None)


def _taken_message(word: str) -> str:
    return f"the C++ headers of PyTorch, Python or the system use the name `{word}`"


def _check_torch_ops(operator: ir.Operator, context: Context) -> None:
    name = operator.name
    if name.name in OF_A_NAMESPACE - {"name"}:  # `check_name` reports that one
        context.report(operator, "reserved-name", f"`torch.ops.{operator.namespace}` has `{name.name}` of its own")
    if name.overload in OF_AN_OPERATOR:
        message = f"`torch.ops.{operator.namespace}.{name.name}` has `{name.overload}` of its own"
        context.report(operator, "reserved-name", message, word=name.overload)


def _check_modules(operators: Sequence[ir.Operator], context: Context) -> None:
    """A submodule is an attribute of the package, as are its functions and their named tuples."""
    attributes: dict[str, ir.Operator] = {}
    for operator in [operator for operator in operators if not operator.python_module]:
        names = [name.name for name in (operator.name, *operator.autogen)]
        if operator.schema.field_names:
            names.append(f"{operator.name.name}_result")
        attributes |= dict.fromkeys(names, operator)
    for operator in operators:
        if not (module := operator.python_module):
            continue
        if keyword.iskeyword(module) or module in _OF_A_PACKAGE or has_reserved_prefix(module):
            context.report(
                operator, "reserved-name", f"Python or generated code needs the name `{module}`", "python_module"
            )
        elif module in attributes:
            message = (
                f"`{operator.namespace}.{module}` would be both a submodule and a name of `{attributes[module].name}`"
            )
            context.report(operator, "reserved-name", message, "python_module", related=attributes[module])
