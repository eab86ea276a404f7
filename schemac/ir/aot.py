"""Declarations of AOT kernels, which PyTorch compiles ahead of time and tries before an operator's own kernel."""

from typing import NamedTuple

from schemac.base.diagnostics import Location
from schemac.ir.operator import Operator
from schemac.ir.types import TENSOR


class AotHook(NamedTuple):
    """The declaration that an operator has an AOT kernel under one dispatch key."""

    name: str  # of a functional operator; a structured one's overload may be left out
    key: str
    is_structured: bool
    is_unconditional: bool  # users cannot turn it off
    location: Location

    def names(self, operator: Operator) -> bool:
        """Whether this declaration refers to `operator`, and the operator has a form that can take such a kernel."""
        schema = operator.schema
        if self.name not in (operator.name.text, operator.name.name) or schema.kind != "functional":
            return False
        if self.is_structured or operator.in_structured_group:
            return self.is_structured and operator.in_structured_group
        are_new_tensors = [result.type == TENSOR and not result.alias for result in schema.returns]
        return self.name == operator.name.text and bool(are_new_tensors) and all(are_new_tensors)
