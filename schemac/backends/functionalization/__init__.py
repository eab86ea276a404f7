"""The `functionalization` backend: kernels that turn writes and views into operators without either."""

from collections.abc import Iterable, Iterator

from schemac import ir
from schemac.backends.functionalization.kernels import kernel_name
from schemac.backends.functionalization.mutations import mutation_kernel
from schemac.backends.functionalization.view_classes import view_class_files
from schemac.backends.functionalization.views import has_view_form, view_kernel
from schemac.context import Context
from schemac.ir.operator import IMPLICIT
from schemac.lowering.api import has_cpp_signature
from schemac.lowering.conventions import Conventions
from schemac.lowering.includes import include_lines, operator_headers
from schemac.lowering.registrations import Registrations
from schemac.lowering.shards import shard_of
from schemac.output import File
from schemac.templates import support_code


class Functionalization:
    name = "functionalization"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        context.require_release()
        conventions = Conventions(context.profile)
        if not _can_functionalize(library, conventions, context):
            return
        shards = [_Shard(conventions, context) for _ in range(context.profile.outputs["functionalization"].shards)]
        if context.selection.has_all:  # a selective build is for inference, and has none of these kernels
            for group in library.groups:
                shards[shard_of(group.functional.name.root, len(shards))].add_mutations(group)
            for views in library.view_groups:
                shards[shard_of(views.view.name.root, len(shards))].add_views(views)
        yield from (shard.render(f"_{index}") for index, shard in enumerate(shards))
        yield from view_class_files(library, conventions, context)

    def skips(self, operator: ir.Operator, library: ir.Library, context: Context) -> str | None:
        group, schema = library.group_of(operator), operator.schema
        if not (schema.written or schema.outs or schema.returns_view):
            return "it neither writes nor returns a view"
        members = group.operators if group else [operator]
        return "PyTorch functionalizes it by hand" if _is_by_hand(members, context) else None


def _is_by_hand(operators: Iterable[ir.Operator], context: Context) -> bool:
    return any(each.name.text in context.profile.functionalized_by_hand for each in operators)


def _can_functionalize(library: ir.Library, conventions: Conventions, context: Context) -> bool:
    inplace_views = {each.inplace.name.text for each in library.view_groups if each.inplace}
    for operator in library.operators:
        writes = operator.schema.written or operator.schema.outs
        has_cpp_signature(operator, conventions, context)
        if writes and not (
            library.group_of(operator) or IMPLICIT in operator.keys or operator.name.text in inplace_views
        ):
            message = f"`{operator.name}` writes to an argument, but has no functional variant to call in its place"
            hint = "name its functional and out variants under `autogen`"
            context.report(operator, "not-functionalized", message, hint=hint)
    for group in library.view_groups:
        if IMPLICIT not in group.view.keys and not has_view_form(group):
            message = (
                "a view returns a Tensor or a list of them, aliases only its first argument, and has a copying variant"
            )
            context.report(group.view, "view-form", message)
    return not context.has_errors


class _Shard:
    def __init__(self, conventions: Conventions, context: Context) -> None:
        self._conventions, self._context = conventions, context
        self._kernels: list[str] = []
        self._registrations = Registrations("Functionalize")
        self._called: set[str] = set()
        self._decomposed: set[str] = set()
        self._keeps_strides = False

    def add_mutations(self, group: ir.Group) -> None:
        is_registered = not _is_by_hand(group.operators, self._context)
        self._called.add(group.functional.name.root)
        for operator in group.operators[1:]:
            self._kernels.append(mutation_kernel(operator, group.functional, self._conventions, self._context))
            self._keeps_strides |= operator.name.text in self._context.profile.strides_from_out
            if is_registered and IMPLICIT not in operator.keys:
                self._register(operator)

    def add_views(self, group: ir.ViewGroup) -> None:
        for operator in filter(None, (group.view, group.inplace)):
            if IMPLICIT in group.view.keys:
                self._decompose(operator)
            elif group.copy:
                self._called |= {group.view.name.root, group.copy.name.root}
                self._kernels.append(view_kernel(operator, group.copy, self._conventions))
                if not _is_by_hand([operator], self._context):
                    self._register(operator)

    def render(self, shard_id: str) -> File:
        context = self._context
        headers = operator_headers("operator", self._called, context)
        headers += operator_headers("native", self._decomposed, context)
        support = [support_code("functionalize")] if self._kernels else []
        support += [support_code("out_strides")] if self._keeps_strides else []
        return context.render(
            "functionalization",
            shard_id=shard_id,
            includes=include_lines(headers, context),
            body="\n\n".join([*support, *self._kernels, self._registrations.code()]),
        )

    def _register(self, operator: ir.Operator) -> None:
        self._registrations.add(operator, f"&{kernel_name(operator)}")

    def _decompose(self, operator: ir.Operator) -> None:
        """A composite view must fall apart into basic views before they are functionalized."""
        kernel = next(each for each in operator.kernels if each.key == IMPLICIT)
        signature = self._conventions.native(operator, kernel).signature(operator)
        callee = f"::{kernel.scope(self._context.cpp_namespace)}::{kernel.name}"
        self._registrations.add(operator, f"static_cast<{signature.returns} (*)({signature.types})>({callee})")
        self._decomposed.add(operator.name.root)


BACKEND = Functionalization()
