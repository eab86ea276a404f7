"""Kernels that PyTorch compiles ahead of time, and tries before an operator's own."""

from typing import NamedTuple

from schemac.base.diagnostics import Location
from schemac.ir.operator import Operator
from schemac.ir.types import TENSOR


class AotHook(NamedTuple):
    name: str  # of a functional operator; a structured one's overload may be left out
    key: str
    is_structured: bool
    is_unconditional: bool  # users cannot turn it off
    location: Location

    def names(self, operator: Operator) -> bool:
        schema = operator.schema
        if self.name not in (operator.name.text, operator.name.name) or schema.kind != "functional":
            return False
        if self.is_structured or operator.in_structured_group:
            return self.is_structured and operator.in_structured_group
        are_new = [each.type == TENSOR and not each.alias for each in schema.returns]
        return self.name == operator.name.text and bool(are_new) and all(are_new)
