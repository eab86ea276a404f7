"""The Python source of one function of a library."""

import keyword
import re
from collections.abc import Sequence

from schemac import ir
from schemac.base.templates import indented
from schemac.lowering.names import python_parameter
from schemac.lowering.python_literals import python_default, result_class_name
from schemac.lowering.python_parser import out_parameter

# What schemac/python.h can read, and what it can return.
_SINGLE = ("Tensor", "Scalar", "int", "SymInt", "float", "bool")
_PLAIN_ARGUMENTS = {*_SINGLE, *(f"{each}?" for each in _SINGLE), "Tensor[]", "int[]", "SymInt[]", "float[]"}
_PLAIN_RETURNS = {"Tensor", "int", "float", "bool"}
# The types that `_support.take` checks, alone or in optionals and lists. `torch.ops` is strict enough with the rest.
_CHECKED = re.compile(r"(Tensor|Scalar|int|SymInt|DeviceIndex|float|complex|bool|SymBool)\b")


def is_called_plainly(operator: ir.Operator) -> bool:
    schema = operator.schema
    types = [
        f"{each.element}[]" if isinstance(each, ir.ListType) else each.text
        for each in (a.type for a in schema.arguments)
    ]
    return _PLAIN_ARGUMENTS.issuperset(types) and all(each.type.text in _PLAIN_RETURNS for each in schema.returns)


def result_class(function: ir.PythonFunction, overload: ir.Overload) -> str:
    """Returns the statement that defines a named tuple. Functions use its second name, which no parameter can hide."""
    fields = list(map(python_parameter, overload.operator.schema.field_names))
    name = result_class_name(function, overload)
    named_tuple = f'_schemac_collections.namedtuple("{name}", {fields}, rename=True)'
    return f"{name} = _schemac_{name} = {named_tuple}" if fields else ""


def function_source(function: ir.PythonFunction) -> str:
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
    """Returns the statement that makes `torch.ops` choose among operators of one name as their function does."""
    table = "".join(f"    ({_callee(operator)}, {_schema_description(operator.schema)}),\n" for operator in operators)
    return f"_schemac_support.share_overload_rules({_attribute('_schemac_ops', operators[0].name.name)}, (\n{table}))"


def _schema_description(schema: ir.Schema) -> str:
    """Like `_description`, but `torch.ops` takes each argument by its name in the schema."""
    parameters = tuple((argument.name, argument.type.text, argument.default is None) for argument in schema.arguments)
    return f"{str(schema)!a}, {len(schema.positional)}, {parameters!a}"


def _keywords(overload: ir.Overload) -> tuple[ir.Argument, ...]:
    return overload.keywords + out_parameter(overload) + overload.operator.option_keywords


def _description(overload: ir.Overload) -> str:
    """What `_support.call_overload` needs to know."""
    out = out_parameter(overload) if overload.out else ()
    parameters = tuple(
        (python_parameter(each.name), each.type.text + "?" * (each in out), each.default is None)
        for each in overload.positional + _keywords(overload)
    )
    return f"{str(overload.operator.schema)!a}, {len(overload.positional)}, {parameters!a}"


def _definition(name: str, function: ir.PythonFunction, overload: ir.Overload, doc: str) -> str:
    last_required = max((index for index, each in enumerate(overload.positional) if not each.default), default=-1)
    parameters = [_parameter(each, index > last_required) for index, each in enumerate(overload.positional)]
    if keywords := _keywords(overload):
        parameters += ["*", *(_parameter(each, True) for each in keywords)]
    named_tuple = f"_schemac_{result_class_name(function, overload)}"
    wrap = f"{named_tuple}._make({{}})" if overload.operator.schema.field_names else "{}"
    lines = [ascii(doc)] if doc else []
    if overload.out:
        out = python_parameter(out_parameter(overload)[0].name)
        steps = _call(overload.out, wrap if overload.out.schema.returns else f"({{}}, {out})[1]")
        if len(overload.outs) > 1:
            steps.insert(0, f"{', '.join(python_parameter(each.name) for each in overload.outs)} = {out}")
        steps[:0] = _option_checks(function, overload)
        lines += [f"if {out} is not None:", indented("\n".join(steps), "    ")]
    body = indented("\n".join(lines + _call(overload.operator, wrap)), "    ")
    return f"def {name}({', '.join(parameters)}):\n{body}"


def _option_checks(function: ir.PythonFunction, overload: ir.Overload) -> list[str]:
    """An out variant takes its options from its out tensor, so any that are given must be that tensor's."""
    if not overload.operator.tensor_options or overload.outs[0].type != ir.TENSOR:
        return []
    out = python_parameter(overload.outs[0].name if len(overload.outs) > 1 else out_parameter(overload)[0].name)
    check = f'_schemac_support.check_option("{function.name}", {out}'
    return [
        f'{check}, "{each.name}", {each.name}, {python_default(each, "_schemac_torch")})'
        for each in _keywords(overload)
        if each.name in ("dtype", "layout", "device")
    ]


def _parameter(argument: ir.Argument, may_have_default: bool) -> str:
    default = python_default(argument, "_schemac_torch") if may_have_default else None
    return python_parameter(argument.name) + (f"={default}" if default else "")


def _attribute(owner: str, name: str) -> str:
    return f'{owner}.__getattr__("{name}")' if keyword.iskeyword(name) else f"{owner}.{name}"


def _callee(operator: ir.Operator) -> str:
    return _attribute(_attribute("_schemac_ops", operator.name.name), operator.name.overload or "default")


def _taken(operator: ir.Operator, argument: ir.Argument) -> str:
    """Returns the expression that passes a parameter on to `torch.ops`."""
    name, type_ = python_parameter(argument.name), argument.type.text
    return f'_schemac_take("{operator.name.name}", "{name}", "{type_}", {name})' if _CHECKED.match(type_) else name


def _keyword_argument(name: str, value: str) -> str:
    return f'**{{"{name}": {value}}}' if keyword.iskeyword(name) else f"{name}={value}"


def _call(operator: ir.Operator, wrap: str) -> list[str]:
    schema, callee = operator.schema, _callee(operator)
    arguments = [_taken(operator, argument) for argument in schema.positional]
    arguments += [_keyword_argument(argument.name, _taken(operator, argument)) for argument in schema.keyword_only]
    through_ops = f"return {wrap.format(f'''{callee}({', '.join(arguments)})''')}"
    if not is_called_plainly(operator):
        return [through_ops]
    parameters = ", ".join(python_parameter(argument.name) for argument in schema.arguments)
    plain = f"_schemac_C.op_{operator.name.identifier}({parameters})"
    condition = f"if not _schemac_is_compiling() and (_schemac_result := {plain}) is not _schemac_NotImplemented:"
    return [condition, f"    return {wrap.format('_schemac_result')}", through_ops]
