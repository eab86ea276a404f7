"""The Python source of one function of a library."""

import keyword

from schemac import ir
from schemac.lowering.names import python_parameter
from schemac.lowering.python_literals import python_default, result_class_name
from schemac.lowering.python_parser import out_parameter
from schemac.templates import indented

# What schemac/python.h can read, and what it can return.
_SINGLE = ("Tensor", "Scalar", "int", "SymInt", "float", "bool")
_PLAIN_ARGUMENTS = {*_SINGLE, *(f"{each}?" for each in _SINGLE), "Tensor[]", "int[]", "SymInt[]", "float[]"}
_PLAIN_RETURNS = {"Tensor", "int", "float", "bool"}


def is_called_plainly(operator: ir.Operator) -> bool:
    schema = operator.schema
    types = [
        f"{each.element}[]" if isinstance(each, ir.ListType) else each.text
        for each in (a.type for a in schema.arguments)
    ]
    return _PLAIN_ARGUMENTS.issuperset(types) and all(each.type.text in _PLAIN_RETURNS for each in schema.returns)


def result_class(function: ir.PythonFunction, overload: ir.Overload) -> str:
    fields = list(map(python_parameter, overload.operator.schema.field_names))
    name = result_class_name(function, overload)
    return f'{name} = _collections.namedtuple("{name}", {fields}, rename=True)' if fields else ""


def function_source(function: ir.PythonFunction) -> str:
    if len(function.overloads) == 1:
        return _definition(function.name, function, function.overloads[0], function.doc)
    names = [f"_{function.name}_{index}" for index in range(len(function.overloads))]
    pairs = list(zip(names, function.overloads, strict=True))
    table = "".join(f"    ({name}, {_description(overload)}),\n" for name, overload in pairs)
    call = f'return _support.call_overload("{function.name}", _{function.name}_overloads, args, kwargs)'
    return "\n\n\n".join(
        [
            *(_definition(name, function, overload, "") for name, overload in pairs),
            f"_{function.name}_overloads = (\n{table})",
            f"def {function.name}(*args, **kwargs):\n    {function.doc!a}\n    {call}",
        ]
    )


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
    wrap = f"{result_class_name(function, overload)}._make({{}})" if overload.operator.schema.field_names else "{}"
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
    return [
        f'_support.check_option("{function.name}", {out}, "{each.name}", {each.name}, {python_default(each, "_torch")})'
        for each in _keywords(overload)
        if each.name in ("dtype", "layout", "device")
    ]


def _parameter(argument: ir.Argument, may_have_default: bool) -> str:
    default = python_default(argument, "_torch") if may_have_default else None
    return python_parameter(argument.name) + (f"={default}" if default else "")


def _call(operator: ir.Operator, wrap: str) -> list[str]:
    schema, overload = operator.schema, operator.name.overload or "default"
    packet = f"_ops.{schema.name.name}"
    callee = f'{packet}.__getattr__("{overload}")' if keyword.iskeyword(overload) else f"{packet}.{overload}"
    arguments = [python_parameter(each.name) for each in schema.positional] + [
        f'**{{"{each.name}": {each.name}_}}' if keyword.iskeyword(each.name) else f"{each.name}={each.name}"
        for each in schema.keyword_only
    ]
    through_ops = f"return {wrap.format(f'''{callee}({', '.join(arguments)})''')}"
    if not is_called_plainly(operator):
        return [through_ops]
    plain = f"_C.op_{operator.name.identifier}({', '.join(python_parameter(each.name) for each in schema.arguments)})"
    condition = f"if not _is_compiling() and (_result := {plain}) is not _NotImplemented:"
    return [condition, f"    return {wrap.format('_result')}", through_ops]
