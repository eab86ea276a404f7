"""Which of an operator's kernels the models of a selective build call."""

import re

from schemac import ir
from schemac.backends.executorch.bound import BoundOperator
from schemac.context import Context
from schemac.ir.operator import DEFAULT_KEY
from schemac.lowering.executorch import keyed_values

_DTYPE_ALONE = re.compile(r"(\d+);")


def selected_kernels(operator: BoundOperator, context: Context) -> list[ir.Kernel]:
    kernels, wanted = operator.ir.kernels, context.selection.kernel_keys.get(operator.ir.qualified_name)
    if not wanted or DEFAULT_KEY in wanted:
        return list(kernels)
    default = [each for each in kernels if each.key == DEFAULT_KEY]
    chosen: set[ir.Kernel] = set()
    for key in wanted:
        serving = _serving(key.partition("/")[2], operator.ir, default)
        if not serving:
            message = f"the selection calls `{operator.ir.qualified_name}` with the key `{key}`, which no kernel serves"
            context.report(operator.ir, "no-kernel", message, "kernels", hint="add a kernel without `arg_meta`")
        chosen.update(serving)
    return [each for each in kernels if each in chosen]


def _serving(key: str, operator: ir.Operator, default: list[ir.Kernel]) -> list[ir.Kernel]:
    if match := _DTYPE_ALONE.fullmatch(key):  # it stands for calls of any shape, so the default may be needed too
        return [
            each for each in operator.kernels if int(match[1]) in [tensor.dtype for tensor in each.layouts]
        ] + default
    keyed = [each for each in operator.kernels if each.layouts and _pattern(each, operator.schema).fullmatch(f"{key}|")]
    # Where a list hides which tensor is which, a match is only likely.
    has_list = any("[" in type_.text for _, type_ in keyed_values(operator.schema))
    return keyed + default if has_list or not keyed else keyed


def _pattern(kernel: ir.Kernel, schema: ir.Schema) -> re.Pattern[str]:
    """ExecuTorch's tools add one tensor of each list to a model's keys, which its runtime does not."""
    layouts = {each.name: rf"{each}\|" for each in kernel.layouts}
    parts = [r"(?:[^|]*\|)?" if "[" in type_.text else layouts.get(name, "") for name, type_ in keyed_values(schema)]
    return re.compile("".join(parts))
