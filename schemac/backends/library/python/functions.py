"""Generates the Python source of a library's functions."""

import keyword
import re
from collections.abc import Sequence

from schemac import ir
from schemac.base.templates import indented
from schemac.lowering.names import python_parameter
from schemac.lowering.python_literals import python_default, result_class_name
from schemac.lowering.python_parser import out_parameter

# The types that schemac/python.h can read as arguments, and those that it can return.
_SINGLE = ("Tensor", "Scalar", "int", "SymInt", "float", "bool")
_PLAIN_ARGUMENTS = {*_SINGLE, *(f"{name}?" for name in _SINGLE), "Tensor[]", "int[]", "SymInt[]", "float[]"}
_PLAIN_RETURNS = {"Tensor", "int", "float", "bool"}
# The types that `_support.take` checks, alone or in optionals and lists. `torch.ops` is strict enough with the rest.
_CHECKED = re.compile(r"(Tensor|Scalar|int|SymInt|DeviceIndex|float|complex|bool|SymBool)\b")


def is_called_plainly(operator: ir.Operator) -> bool:
    """Whether the extension `_C` can call the operator, because schemac/python.h converts all of its types."""
    schema = operator.schema
    types = [argument.type for argument in schema.arguments]
    unsized = [f"{type_.element}[]" if isinstance(type_, ir.ListType) else type_.text for type_ in types]
    return _PLAIN_ARGUMENTS.issuperset(unsized) and all(result.type.text in _PLAIN_RETURNS for result in schema.returns)


def result_class(function: ir.PythonFunction, overload: ir.Overload) -> str:
    """Returns the statement that defines an overload's named tuple, or "" if its returns have no names.

    The class gets a second name that starts with `_schemac_`. Functions use that one, since no parameter can hide it.
    """
    fields = list(map(python_parameter, overload.operator.schema.field_names))
    name = result_class_name(function, overload)
    named_tuple = f'_schemac_collections.namedtuple("{name}", {fields}, rename=True)'
    return f"{name} = _schemac_{name} = {named_tuple}" if fields else ""


def function_source(function: ir.PythonFunction) -> str:
    """Returns the source of a function. With several overloads, each gets a `def`, and the function picks one."""
    if len(function.overloads) == 1:
        return _definition(function.name, function, function.overloads[0], function.doc)
    names = [f"_schemac_{function.name}_{index}" for index in range(len(function.overloads))]
    pairs = list(zip(names, function.overloads, strict=True))
    table = "".join(f"    ({name}, {_description(overload)}),\n" for name, overload in pairs)
    overloads = f"_schemac_{function.name}_overloads"
    call = f'return _schemac_support.call_overload("{function.name}", {overloads}, args, kwargs)'
    return "\n\n\n".join(
        [
            *(_definition(name, function, overload, "") for name, overload in pairs),
            f"{overloads} = (\n{table})",
            f"def {function.name}(*args, **kwargs):\n    {function.doc!a}\n    {call}",
        ]
    )


def packet_source(operators: Sequence[ir.Operator]) -> str:
    """Returns the statement that makes `torch.ops` choose among overloads by the same rules as their function."""
    table = "".join(f"    ({_callee(operator)}, {_schema_description(operator.schema)}),\n" for operator in operators)
    return f"_schemac_support.share_overload_rules({_attribute('_schemac_ops', operators[0].name.name)}, (\n{table}))"


def _schema_description(schema: ir.Schema) -> str:
    """Returns what `_description` does, but with the schema's own argument names, which `torch.ops` takes."""
    parameters = tuple((argument.name, argument.type.text, argument.default is None) for argument in schema.arguments)
    return f"{str(schema)!a}, {len(schema.positional)}, {parameters!a}"


def _keywords(overload: ir.Overload) -> tuple[ir.Argument, ...]:
    """Returns an overload's keyword-only parameters, including `out` and the tensor options."""
    return overload.keywords + out_parameter(overload) + overload.operator.option_keywords


def _description(overload: ir.Overload) -> str:
    """Returns the source of the values by which `_support.call_overload` chooses an overload.

    They are the schema, the number of positional parameters, and each parameter's name, type and whether it is
    required.
    """
    out = out_parameter(overload) if overload.out else ()
    parameters = tuple(
        (
            python_parameter(argument.name),
            f"{argument.type.text}?" if argument in out else argument.type.text,
            argument.default is None,
        )
        for argument in overload.positional + _keywords(overload)
    )
    return f"{str(overload.operator.schema)!a}, {len(overload.positional)}, {parameters!a}"


def _definition(name: str, function: ir.PythonFunction, overload: ir.Overload, doc: str) -> str:
    """Returns the `def` of one overload, which calls the out variant if it has one and is given `out`."""
    named_tuple = f"_schemac_{result_class_name(function, overload)}"
    wrap = f"{named_tuple}._make({{}})" if overload.operator.schema.field_names else "{}"
    lines = [ascii(doc)] if doc else []
    if overload.out:
        out = python_parameter(out_parameter(overload)[0].name)
        steps = _call(overload.out, wrap if overload.out.schema.returns else f"({{}}, {out})[1]")
        if len(overload.outs) > 1:
            steps.insert(0, f"{', '.join(python_parameter(argument.name) for argument in overload.outs)} = {out}")
        steps[:0] = _option_checks(function, overload)
        lines += [f"if {out} is not None:", indented("\n".join(steps), "    ")]
    body = indented("\n".join(lines + _call(overload.operator, wrap)), "    ")
    return f"def {name}({_parameter_list(overload)}):\n{body}"


def _parameter_list(overload: ir.Overload) -> str:
    """Returns an overload's parameters. Python allows no default before a required positional one, so those go."""
    positional = overload.positional
    last_required = max((index for index, argument in enumerate(positional) if not argument.default), default=-1)
    parameters = [_parameter(argument, index > last_required) for index, argument in enumerate(positional)]
    if keywords := _keywords(overload):
        parameters += ["*", *(_parameter(argument, True) for argument in keywords)]
    return ", ".join(parameters)


def _option_checks(function: ir.PythonFunction, overload: ir.Overload) -> list[str]:
    """Returns the statements that check a given `dtype`, `layout` or `device` against the out tensor.

    An out variant takes these options from its out tensor, so other values would be ignored silently.
    """
    if not overload.operator.tensor_options or overload.outs[0].type != ir.TENSOR:
        return []
    out = python_parameter(overload.outs[0].name if len(overload.outs) > 1 else out_parameter(overload)[0].name)
    check = f'_schemac_support.check_option("{function.name}", {out}'
    return [
        f'{check}, "{option.name}", {option.name}, {python_default(option, "_schemac_torch")})'
        for option in _keywords(overload)
        if option.name in ("dtype", "layout", "device")
    ]


def _parameter(argument: ir.Argument, may_have_default: bool) -> str:
    default = python_default(argument, "_schemac_torch") if may_have_default else None
    return python_parameter(argument.name) + (f"={default}" if default else "")


def _attribute(owner: str, name: str) -> str:
    """Returns the expression for an attribute, even if its name is a Python keyword."""
    return f'{owner}.__getattr__("{name}")' if keyword.iskeyword(name) else f"{owner}.{name}"


def _callee(operator: ir.Operator) -> str:
    """Returns the expression for the operator's overload under `torch.ops`."""
    return _attribute(_attribute("_schemac_ops", operator.name.name), operator.name.overload or "default")


def _taken(operator: ir.Operator, argument: ir.Argument) -> str:
    """Returns the expression that passes a parameter on to `torch.ops`, checked and converted if its type needs it."""
    name, type_ = python_parameter(argument.name), argument.type.text
    return f'_schemac_take("{operator.name.name}", "{name}", "{type_}", {name})' if _CHECKED.match(type_) else name


def _keyword_argument(name: str, value: str) -> str:
    return f'**{{"{name}": {value}}}' if keyword.iskeyword(name) else f"{name}={value}"


def _call(operator: ir.Operator, wrap: str) -> list[str]:
    """Returns the lines that call the operator and return its result. They try `_C` first, and then `torch.ops`.

    `wrap` is the expression to return, with `{}` in place of the result.
    """
    schema, callee = operator.schema, _callee(operator)
    arguments = [_taken(operator, argument) for argument in schema.positional]
    arguments += [_keyword_argument(argument.name, _taken(operator, argument)) for argument in schema.keyword_only]
    ops_call = f"{callee}({', '.join(arguments)})"
    through_ops = f"return {wrap.format(ops_call)}"
    if not is_called_plainly(operator):
        return [through_ops]
    parameters = ", ".join(python_parameter(argument.name) for argument in schema.arguments)
    plain = f"_schemac_C.op_{operator.name.identifier}({parameters})"
    condition = f"if not _schemac_is_compiling() and (_schemac_result := {plain}) is not _schemac_NotImplemented:"
    return [condition, f"    return {wrap.format('_schemac_result')}", through_ops]
