"""Operators as Python sees them: functions with overloads."""

from attrs import field, frozen

from schemac.base.diagnostics import Origin
from schemac.ir.operator import Operator
from schemac.ir.schema import Argument, Schema


@frozen
class Deprecation:
    """A deprecated Python signature, and the call of a current operator that it is translated to."""

    schema: Schema
    callee: str  # a C++ name, such as `add` or `add_out`
    arguments: tuple[str, ...]  # names from `schema`, or numbers
    origin: Origin = field(default=Origin(), eq=False)

    @property
    def call_shape(self) -> str:
        """Returns a key that pairs a deprecated signature with its out variant. It never equals an operator's key."""
        return "deprecated: " + ", ".join(argument.plain_text for argument in self.schema.inputs)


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
        """Returns the positional arguments, without `self` if this is a method."""
        positional = (self.deprecation or self.operator).schema.positional
        return tuple([argument for argument in positional if argument.name != "self"]) if self.is_method else positional

    @property
    def keywords(self) -> tuple[Argument, ...]:
        """Returns the keyword-only arguments that come before `out`."""
        if self.deprecation is None:
            return self.operator.keywords
        return self.deprecation.schema.inputs[len(self.deprecation.schema.positional) :]

    @property
    def inputs(self) -> tuple[Argument, ...]:
        """Returns all arguments except `out`."""
        return self.positional + self.keywords + self.operator.option_keywords

    @property
    def outs(self) -> tuple[Argument, ...]:
        """Returns the arguments that the keyword `out` stands for, if there are any."""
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
        """Returns the function's docstring: the schema of each overload, followed by its entry's `doc`."""
        operators = [overload.operator for overload in self.overloads]
        paragraphs = [text for operator in operators for text in (str(operator.schema), operator.doc.strip())]
        return "\n\n".join(filter(None, paragraphs))
