"""Lowers schemas to C++ and Python: type tables, calling conventions, and the conversions between conventions."""

from schemac.lowering.conventions import Convention, Conventions, Parameter, Signature
from schemac.lowering.conversions import call_arguments
from schemac.lowering.tables import TypeTable, UnsupportedType

__all__ = ["Convention", "Conventions", "Parameter", "Signature", "TypeTable", "UnsupportedType", "call_arguments"]
