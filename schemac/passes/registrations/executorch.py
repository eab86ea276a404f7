"""The rows of ExecuTorch's kernel table. A selective build keeps only the kernels that its models call."""

import re
from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.context import Context
from schemac.ir.operator import DEFAULT_KEY
from schemac.lowering.executorch import keyed_values

_DTYPE_ALONE = re.compile(r"(\d+);")


def executorch_registrations(library: ir.Library, context: Context) -> Iterator[ir.Registration]:
    """Yields a registration for each selected kernel of each root operator of the selection."""
    selection = library.selection
    for operator in library.operators:
        if operator in selection and selection.is_root(operator):
            for kernel in _selected_kernels(operator, selection.kernel_keys.get(operator.qualified_name, ()), context):
                yield ir.Registration(operator, kernel.key, ir.Strategy.CALL_KERNEL, kernel)


def _selected_kernels(operator: ir.Operator, wanted: Sequence[str], context: Context) -> list[ir.Kernel]:
    """Returns the kernels that serve the `wanted` kernel keys, or all kernels if no key is named."""
    kernels = operator.kernels
    if not wanted or DEFAULT_KEY in wanted:
        return list(kernels)
    default = [kernel for kernel in kernels if kernel.key == DEFAULT_KEY]
    chosen: set[ir.Kernel] = set()
    for key in wanted:
        serving = _serving(key.partition("/")[2], operator, default)
        if not serving:
            message = f"the selection calls `{operator.qualified_name}` with the key `{key}`, which no kernel serves"
            context.report(operator, "no-kernel", message, "kernels", hint="add a kernel without `arg_meta`")
        chosen.update(serving)
    return [kernel for kernel in kernels if kernel in chosen]


def _serving(key: str, operator: ir.Operator, default: list[ir.Kernel]) -> list[ir.Kernel]:
    """Returns the kernels that may serve a call with this kernel key, which is given without its `v1/` prefix."""
    if match := _DTYPE_ALONE.fullmatch(key):  # it stands for calls of any shape, so the default may be needed too
        dtype = int(match[1])
        keyed = [kernel for kernel in operator.kernels if dtype in [layout.dtype for layout in kernel.layouts]]
        return keyed + default
    schema = operator.schema
    keyed = [kernel for kernel in operator.kernels if kernel.layouts and _pattern(kernel, schema).fullmatch(f"{key}|")]
    # Where a list hides which tensor is which, a match is only likely.
    has_list = any("[" in type_.text for _, type_ in keyed_values(schema))
    return keyed + default if has_list or not keyed else keyed


def _pattern(kernel: ir.Kernel, schema: ir.Schema) -> re.Pattern[str]:
    """Returns a pattern for the kernel keys in a selection that `kernel` serves, each with a final `|`.

    ExecuTorch's tools add one tensor of each list to a model's keys, which its runtime does not. The pattern therefore
    accepts any tensor, or none, in the place of a list.
    """
    layouts = {layout.name: rf"{layout}\|" for layout in kernel.layouts}
    parts = [r"(?:[^|]*\|)?" if "[" in type_.text else layouts.get(name, "") for name, type_ in keyed_values(schema)]
    return re.compile("".join(parts))
