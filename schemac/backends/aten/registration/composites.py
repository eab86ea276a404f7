"""CompositeViewCopyKernels.cpp: the kernels of operators that are made from other operators."""

from collections.abc import Iterator, Sequence

from schemac import ir
from schemac.backends.aten.includes import include_lines, operator_headers
from schemac.base.output import File
from schemac.context.aten import AtenContext
from schemac.emit.cpp_code import function, names_of, ops_struct
from schemac.emit.variants import functional_arguments, on_copies, write_back
from schemac.ir.operator import EXPLICIT, EXPLICIT_NON_FUNCTIONAL
from schemac.lowering.conventions import Signature
from schemac.lowering.conversions import call_arguments
from schemac.lowering.names import cpp_parameter


def composites_file(library: ir.Library, context: AtenContext) -> File:
    kernels = _Kernels(context)
    copies = [
        kernels.view_copy(views.view, views.copy)
        for views in library.view_groups
        if views.copy and _is_generated(views.view, views.copy)
    ]
    groups = [group for group in library.groups if not group.is_structured]
    functionals = [kernels.functional(group) for group in groups if group.functional.is_generated]
    outs = [kernels.out(group.out, group.functional) for group in groups if group.out and group.out.is_generated]
    return context.render(
        "composites",
        includes=include_lines(kernels.headers(), context),
        copies="\n\n".join([context.support_code("copies"), *copies]),
        functionals="\n\n".join(functionals),
        outs="\n\n".join(outs),
    )


def _is_generated(view: ir.Operator, copy: ir.Operator) -> bool:
    """Whether the kernel of a view's copying variant is generated, which it is if its name is `<view>_copy`.

    One of any other name, such as `slice_scatter`, is written by hand.
    """
    return copy.name.stem == f"{view.name.name}_copy"


class _Kernels:
    """Spells the generated composite kernels, and collects the headers that they need."""

    def __init__(self, context: AtenContext) -> None:
        self._conventions, self._context = context.conventions, context
        self._roots: set[str] = set()

    def headers(self) -> Iterator[str]:
        for output in ("native", "operator"):
            yield from operator_headers(output, self._roots, self._context)

    def view_copy(self, view: ir.Operator, copy: ir.Operator) -> str:
        """Returns the kernel of a view's copying variant, which takes the view and makes a contiguous copy of it."""
        if EXPLICIT_NON_FUNCTIONAL not in copy.keys:
            message = f"`{copy.name}` needs a {EXPLICIT_NON_FUNCTIONAL} kernel, which is generated from `{view.name}`"
            self._context.report(copy, "view-copy", message, related=view)
            return ""
        self._roots.add(view.name.root)
        caller = self._signature(copy, EXPLICIT_NON_FUNCTIONAL)
        arguments = call_arguments(caller, self._conventions.dispatcher.signature(view))
        lines = [f"return schemac::contiguous_copy({ops_struct(view)}::call({arguments}));"]
        if self._context.profile.matches("reshaping_copy", copy.name.text):
            tensor, size = names_of(copy.schema.arguments)
            reshape = f"return {tensor}.reshape_symint({size});"
            lines.insert(0, function(f"if (!schemac::can_view({arguments}))", [reshape]))
        return self._define(copy, EXPLICIT_NON_FUNCTIONAL, lines)

    def functional(self, group: ir.Group) -> str:
        """Returns the kernel of a generated functional variant, which runs the mutating variant on clones."""
        source = group.handwritten_mutator
        for name in [argument.name for argument in source.schema.written if "?" in argument.type.text]:
            message = f"no functional variant can be generated, as the mutable `{name}` is optional"
            self._context.report(source, "bad-autogen", message, word=name, hint="write that variant by hand")
        return self._define(group.functional, EXPLICIT, on_copies(source, "native::clone_arg"))

    def out(self, out: ir.Operator, functional: ir.Operator) -> str:
        """Returns the kernel of a generated out variant, which calls the functional one and copies its results."""
        call = f"{ops_struct(functional)}::call({functional_arguments(out, functional, {})})"
        stores = write_back(
            out, functional, lambda target, result: f"schemac::write({cpp_parameter(target.name)}, {result});"
        )
        return self._define(out, EXPLICIT, [f"auto schemac_results = {call};", *stores])

    def _signature(self, operator: ir.Operator, key: str) -> Signature:
        return self._conventions.native(operator, _kernel(operator, key)).signature(operator)

    def _define(self, operator: ir.Operator, key: str, lines: Sequence[str]) -> str:
        self._roots.add(operator.name.root)
        signature = self._signature(operator, key)
        return function(f"{signature.returns} {_kernel(operator, key).name}({signature.definition})", lines)


def _kernel(operator: ir.Operator, key: str) -> ir.Kernel:
    return next(kernel for kernel in operator.kernels if kernel.key == key)
