"""What the sources of all dispatch keys need of one operator, worked out once."""

from schemac import ir
from schemac.ir.derived import derived
from schemac.lowering.api import ApiFunction, api_functions
from schemac.lowering.conventions import Conventions
from schemac.lowering.conversions import call_arguments
from schemac.lowering.keys import registered_keys


class LoweredOperator:
    def __init__(self, operator: ir.Operator, group: ir.Group | None, conventions: Conventions) -> None:
        self.ir = operator
        self.group = group
        self.conventions = conventions
        self.root = operator.name.root
        self.keys = registered_keys(operator, group)
        self.signature = signature = conventions.dispatcher.signature(operator)
        self.arguments = ", ".join([each.name for each in signature.parameters])
        # Each key has a file of its own, so all its wrappers can have one name.
        self.wrapper = f"wrapper_{operator.name.identifier}"
        self.wrapper_head = f"{signature.returns} {self.wrapper}({signature.definition})"

    @derived
    def api(self) -> list[ApiFunction]:
        return api_functions(self.ir, self.conventions)

    @derived
    def key_functions(self) -> str:
        """The definitions of `at::<key>::<name>`, which call the wrapper without the dispatcher."""
        return "\n".join(
            [
                f"{signature.returns} {name}({signature.definition}) {{\n"
                f"  return at::{self.wrapper}({call_arguments(signature, self.signature)});\n}}"
                for name, _, _, signature in self.api
            ]
        )
