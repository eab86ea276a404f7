"""A visitor that walks over the IR."""

from typing import Any

from schemac.ir.library import Library
from schemac.ir.operator import Kernel, Operator
from schemac.ir.schema import Argument, Schema
from schemac.ir.types import AliasedType, GenericType, ListType, NamedType, OptionalType, Type

Node = Library | Operator | Kernel | Schema | Argument | Type


class Visitor:
    """Walks from a library down to its types. Subclass it, and override the methods for the nodes of interest.

    By default, each method visits the children of its node.
    """

    def visit(self, node: Node) -> Any:
        """Calls the method for the node's class, and returns its result."""
        return getattr(self, _METHODS[type(node)])(node)

    def visit_library(self, library: Library) -> Any:
        self._visit_all(*library.operators)

    def visit_operator(self, operator: Operator) -> Any:
        self._visit_all(operator.schema, *operator.kernels)

    def visit_kernel(self, kernel: Kernel) -> Any:
        pass

    def visit_schema(self, schema: Schema) -> Any:
        self._visit_all(*schema.arguments)
        for result in schema.returns:
            self.visit_return(result)

    def visit_argument(self, argument: Argument) -> Any:
        return self.visit(argument.annotated_type)

    def visit_return(self, result: Argument) -> Any:
        return self.visit(result.annotated_type)

    def visit_named_type(self, type_: NamedType) -> Any:
        pass

    def visit_optional_type(self, type_: OptionalType) -> Any:
        return self.visit(type_.element)

    def visit_list_type(self, type_: ListType) -> Any:
        return self.visit(type_.element)

    def visit_aliased_type(self, type_: AliasedType) -> Any:
        return self.visit(type_.element)

    def visit_generic_type(self, type_: GenericType) -> Any:
        self._visit_all(*type_.parameters)

    def _visit_all(self, *nodes: Node) -> None:
        for node in nodes:
            self.visit(node)


_METHODS: dict[type, str] = {
    Library: "visit_library",
    Operator: "visit_operator",
    Kernel: "visit_kernel",
    Schema: "visit_schema",
    Argument: "visit_argument",
    NamedType: "visit_named_type",
    OptionalType: "visit_optional_type",
    ListType: "visit_list_type",
    AliasedType: "visit_aliased_type",
    GenericType: "visit_generic_type",
}
