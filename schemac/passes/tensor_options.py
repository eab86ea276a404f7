"""Finds the four arguments that C++ packs into a TensorOptions, and the keywords that Python has for them."""

from attrs import evolve

from schemac import ir
from schemac.context import Context
from schemac.ir.operator import Category

_TYPES = {"dtype": "ScalarType", "layout": "Layout", "device": "Device", "pin_memory": "bool"}
_SHAPE = [(name, f"{type_name}?") for name, type_name in _TYPES.items()]
_NONE, _FALSE = ir.Default("None", None), ir.Default("False", False)
PYTHON_KEYWORDS = tuple(
    ir.Argument(name, ir.OptionalType(ir.NamedType(type_name)), _FALSE if type_name == "bool" else _NONE)
    for name, type_name in (_TYPES | {"requires_grad": "bool"}).items()
)


class SynthesizeTensorOptions:
    """Sets `tensor_options`, `option_keywords` and `is_factory` on each operator that takes the four arguments.

    With `has_python_keywords`, Python takes a factory's options as PyTorch's own do, `requires_grad` included.
    """

    name = "tensor-options"

    def __init__(self, *, has_python_keywords: bool) -> None:
        self._has_python_keywords = has_python_keywords

    def run(self, library: ir.Library, context: Context) -> ir.Library:
        operators = [_with_options(operator, self._has_python_keywords, context) for operator in library.operators]
        return evolve(library, operators=tuple(operators))


def _with_options(operator: ir.Operator, has_python_keywords: bool, context: Context) -> ir.Operator:
    options = _find(operator.schema.keyword_only)
    if not options:
        return operator
    category = _category(operator, context)
    keywords = PYTHON_KEYWORDS if has_python_keywords and category != "dummy" else options
    return evolve(operator, tensor_options=options, option_keywords=keywords, is_factory=category == "factory")


def _find(keywords: tuple[ir.Argument, ...]) -> tuple[ir.Argument, ...]:
    """Returns the keywords `dtype`, `layout`, `device` and `pin_memory` if they stand in a row, or else nothing."""
    for start in range(len(keywords) - len(_SHAPE) + 1):
        run = keywords[start : start + len(_SHAPE)]
        if [(argument.name, argument.type.text) for argument in run] == _SHAPE:
            return run
    return ()


def _category(operator: ir.Operator, context: Context) -> Category:
    """Returns the kind of factory that an operator with tensor options is.

    The kind `dummy` is for one that is no factory, and so gets no `requires_grad` keyword.
    """
    schema = operator.schema
    if operator.category_override != "dummy" and context.profile.matches("like", schema.name.name):
        return "like"
    is_factory = any(result.leaf == "Tensor" for result in schema.returns) and not schema.takes("Tensor")
    return operator.category_override or ("factory" if is_factory else "dummy")
