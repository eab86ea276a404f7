"""Operators as Python sees them: functions with overloads."""

from attrs import field, frozen

from schemac.base.diagnostics import Origin
from schemac.ir.operator import Operator
from schemac.ir.schema import Argument, Schema


@frozen
class Deprecation:
    """An old Python signature, and the call that it stands for."""

    schema: Schema
    callee: str  # a C++ name, such as `add` or `add_out`
    arguments: tuple[str, ...]  # names from `schema`, or numbers
    origin: Origin = field(default=Origin(), eq=False)

    @property
    def call_shape(self) -> str:
        """Equal for a deprecated signature and its out variant, and never equal to an operator's."""
        return "deprecated: " + ", ".join(each.plain_text for each in self.schema.inputs)


@frozen
class Overload:
    """One Python signature. It calls `out` when the caller passes `out=`, and `operator` otherwise."""

    operator: Operator
    is_method: bool = False
    deprecation: Deprecation | None = None
    out: Operator | None = None
    out_deprecation: Deprecation | None = None

    @property
    def positional(self) -> tuple[Argument, ...]:
        """The positional arguments, less a method's `self`."""
        positional = (self.deprecation or self.operator).schema.positional
        return tuple([each for each in positional if each.name != "self"]) if self.is_method else positional

    @property
    def keywords(self) -> tuple[Argument, ...]:
        """The keyword-only arguments that come before `out`."""
        if self.deprecation is None:
            return self.operator.keywords
        return self.deprecation.schema.inputs[len(self.deprecation.schema.positional) :]

    @property
    def inputs(self) -> tuple[Argument, ...]:
        """All arguments but `out`."""
        return self.positional + self.keywords + self.operator.option_keywords

    @property
    def outs(self) -> tuple[Argument, ...]:
        return (self.out_deprecation or self.out or self.deprecation or self.operator).schema.outs


@frozen
class PythonFunction:
    """A function or a Tensor method, with its overloads in the order in which a call tries them."""

    name: str
    module: str  # the `python_module` of its entries; empty for the main module and for methods
    is_method: bool
    overloads: tuple[Overload, ...]

    @property
    def doc(self) -> str:
        """The schema of each overload, and what its entry says under `doc`."""
        operators = [overload.operator for overload in self.overloads]
        return "\n\n".join(filter(None, [text for each in operators for text in (str(each.schema), each.doc.strip())]))
