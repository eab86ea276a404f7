"""Generates the C++ class of a formula, which the CPU loops, the CUDA functors and autograd all call."""

from collections.abc import Iterable, Iterator

from schemac import ir
from schemac.base.output import File
from schemac.context import Context
from schemac.emit.cpp_code import function
from schemac.formulas.functions import BY_NUMBERS, COMPARISONS, FUNCTIONS
from schemac.formulas.integers import integer_steps
from schemac.formulas.schedule import stages
from schemac.lowering.names import cpp_parameter

_NOT_FINITE = {"inf": "double(INFINITY)", "-inf": "double(-INFINITY)", "nan": "double(NAN)"}
# Common numbers that every floating dtype holds exactly, so a comparison with one does not depend on the dtype.
_IN_EVERY_DTYPE = frozenset(quarters / 4 for quarters in range(-256, 257))
_METHOD = "template <typename T>\nC10_HOST_DEVICE C10_ALWAYS_INLINE"


def formula_files(operator: ir.Operator, context: Context) -> Iterator[File]:
    """Yields the header with the operator's formula and the support headers that it needs, if there is a formula."""
    if operator.formula:
        name = operator.name.identifier
        file = context.render("formula", name=name, body=_FormulaClass(operator, operator.formula).spell())
        yield File(file.path, file.text, is_shared=True)
        yield from context.support_files("formula")


def formula_object(operator: ir.Operator, scalar_type: str, names: dict[str, str] | None = None) -> str:
    """Returns the C++ expression that constructs a formula's object for tensors of `scalar_type`.

    The constructor takes the operator's non-tensor arguments. `names` maps an argument to its C++ variable, where that
    is not named after it.
    """
    numbers = []
    for argument in operator.schema.inputs:
        variable = (names or {}).get(argument.name, cpp_parameter(argument.name))
        if argument.leaf != "Tensor":
            numbers.append(f"::schemac::math::exact({variable})" if argument.leaf == "Scalar" else variable)
    name = f"::{operator.namespace}::schemac_formulas::{operator.name.identifier}_formula"
    return f"{name}<{scalar_type}>({', '.join(numbers)})"


def unfused_formula_object(operator: ir.Operator) -> str:
    """Returns the expression that constructs a formula's object for an unfused run, which rounds no number early."""
    return formula_object(operator, "::schemac::math::Exact")


class _FormulaClass:
    """Spells a formula as a C++ class template over the dtype of its tensors.

    A step is uniform if it depends on no tensor. The constructor computes the uniform steps as Python would, in double
    or as exact integers. Those that the other steps read are kept as members of the type `S`, in which the loop
    computes. `operator()` computes the other steps on values of the type `T`: numbers, vectors or whole tensors.

    In the C++, `v3` is the value of step 3, `k3` is the member that keeps it, and `stored3` is that member rounded to
    the tensors' dtype.
    """

    def __init__(self, operator: ir.Operator, formula: ir.Formula) -> None:
        self._name, self._steps, self._results = f"{operator.name.identifier}_formula", formula.steps, formula.results
        self._tensors = [argument for argument in operator.schema.inputs if argument.leaf == "Tensor"]
        self._numbers = [argument for argument in operator.schema.inputs if argument.leaf != "Tensor"]
        self._integers = integer_steps(operator, formula)
        computed = [index for index, step in enumerate(self._steps) if step.function not in ("argument", "number")]
        self._uniform = [index for index in computed if self._steps[index].is_uniform]
        self._per_element = [index for index in computed if not self._steps[index].is_uniform]
        self._ties = [self._steps[index] for index in self._per_element if self._may_tie(self._steps[index])]

    def spell(self) -> str:
        """Returns the definition of the class."""
        read = {*self._results, *[operand for index in self._per_element for operand in self._steps[index].operands]}
        kept = [index for index in sorted(read) if self._steps[index].is_uniform and not self._is_literal(index)]
        compared = sorted({index for step in self._ties for index in step.operands if self._steps[index].is_uniform})
        members = {f"k{index}": f"S({self._variable_or_literal(index)})" for index in kept}
        members |= {f"stored{index}": f"math::as_stored<scalar_t>({self._in_loop_type(index)})" for index in compared}
        lines = [
            "using S = at::opmath_type<scalar_t>;",
            f"static constexpr bool kHasTies = {'true' if self._ties else 'false'};",
            *[f"S {member};" for member in members],
            *("", self._constructor(members), "", self._call_operator(), "", self._largest_integer()),
        ]
        return function(f"template <typename scalar_t>\nstruct {self._name}", lines) + ";"

    def _may_tie(self, step: ir.Step) -> bool:
        """Whether the step is a comparison in which eager PyTorch may round an operand, and so make the two equal."""
        literals = [float(self._steps[index].text) for index in step.operands if self._is_literal(index)]
        return step.function in COMPARISONS and not any(literal in _IN_EVERY_DTYPE for literal in literals)

    def _constructor(self, members: dict[str, str]) -> str:
        """Returns the constructor. `members` maps the name of each member to the expression for its value."""
        lines = [*map(self._uniform_definition, self._uniform), *[f"{name} = {members[name]};" for name in members]]
        parameters = [
            self._parameter("double" if number.leaf == "float" else "math::Exact", number) for number in self._numbers
        ]
        head = f"explicit {self._name}({', '.join(parameters)})"
        return function(head, lines) if lines else f"{head} {{}}"

    def _call_operator(self) -> str:
        """Returns `operator()`, which computes the results from one value of each tensor.

        A formula of several stages also gets `first_stage`, which returns a lambda for the second stage, and so on
        until the last stage returns the results. schemac/loop.h explains why.
        """
        *earlier, last = stages(self._steps, self._per_element)
        results = f"std::array<T, {len(self._results)}>"
        parameters = ", ".join([self._parameter("T", tensor) for tensor in self._tensors])
        lines = [
            *map(self._definition, last),
            f"return {results}{{{', '.join(map(self._as_operand, self._results))}}};",
        ]
        head = f"{_METHOD} {results} operator()({parameters}) const"
        if not earlier:
            return function(head, lines)
        for stage in reversed(earlier):
            lines = [*map(self._definition, stage), function("return [=, this]", lines) + ";"]
        first_stage = function(f"{_METHOD} auto first_stage({parameters}) const", lines)
        arguments = ", ".join([f"{tensor.name}_" for tensor in self._tensors])
        run_all_stages = f"return first_stage({arguments}){'()' * len(earlier)};"
        return f"{first_stage}\n\n{function(head, [run_all_stages])}"

    def _largest_integer(self) -> str:
        """Returns the method that bounds the magnitude of all integers that the per-element steps compute.

        The method takes a bound for each integer tensor, and NaN for each floating one.
        """
        lines = ["double largest = 0;"]
        for index in [index for index in self._per_element if index in self._integers]:
            step = self._steps[index]
            size = _applied(FUNCTIONS[step.function].integer_size or "", map(self._integer_size, step.operands))
            lines += [f"const double v{index} = {size};", f"largest = std::fmax(largest, v{index});"]
        parameters = ", ".join([f"[[maybe_unused]] double {tensor.name}_" for tensor in self._tensors])
        return function(f"double largest_integer({parameters}) const", [*lines, "return largest;"])

    def _integer_size(self, index: int) -> str:
        """Returns the expression that bounds a step's magnitude inside `largest_integer`."""
        return (
            f"math::integer_size({self._in_loop_type(index)})"
            if self._steps[index].is_uniform
            else self._variable_or_literal(index)
        )

    def _parameter(self, type_: str, argument: ir.Argument) -> str:
        is_used = any(step.function == "argument" and step.text == argument.name for step in self._steps)
        return f"{type_} {argument.name}_" if is_used else f"[[maybe_unused]] {type_} {argument.name}_"

    def _uniform_definition(self, index: int) -> str:
        """Returns the constructor's statement that computes a uniform step."""
        step, type_ = self._steps[index], "math::Exact" if index in self._integers else "double"
        operands = [
            self._variable_or_literal(operand)
            if self._steps[operand].is_condition
            else f"{type_}({self._variable_or_literal(operand)})"
            for operand in step.operands
        ]
        value = _applied(FUNCTIONS[step.function].cpp, operands)
        is_exact_number = index in self._integers and not step.is_condition
        return f"const auto v{index} = {f'math::settled({value})' if is_exact_number else value};"

    def _definition(self, index: int) -> str:
        """Returns the statement that computes a per-element step."""
        step = self._steps[index]
        operands = list(map(self._as_operand, step.operands))
        if step.function in BY_NUMBERS.values():
            operands[1:] = map(self._in_loop_type, step.operands[1:])
        for place, operand in enumerate(step.operands if step in self._ties else ()):
            if self._steps[operand].is_uniform:
                other = operands[1 - place]
                operands[place] = f"math::comparand<scalar_t>({other}, {self._in_loop_type(operand)}, stored{operand})"
        return f"const auto v{index} = {_applied(FUNCTIONS[step.function].cpp, operands)};"

    def _is_literal(self, index: int) -> bool:
        return self._steps[index].function == "number"

    def _variable_or_literal(self, index: int) -> str:
        """Returns the parameter, local variable or literal that holds a step's value where it is computed."""
        step = self._steps[index]
        if self._is_literal(index):
            return _literal(step.text)
        return f"{step.text}_" if step.function == "argument" else f"v{index}"

    def _in_loop_type(self, index: int) -> str:
        """Returns a uniform step's value in the type `S`: a converted literal, or the member that keeps it."""
        return f"S({self._variable_or_literal(index)})" if self._is_literal(index) else f"k{index}"

    def _as_operand(self, index: int) -> str:
        """Returns a step's value as an operand of a per-element step. A uniform one becomes a `T`, or its mask."""
        step = self._steps[index]
        if not step.is_uniform:
            return self._variable_or_literal(index)
        return (
            f"math::{'truth' if step.is_condition else 'number'}({self._tensors[0].name}_, {self._in_loop_type(index)})"
        )


def _applied(cpp: str, operands: Iterable[str]) -> str:
    """Returns a function's C++ spelling with the operands in place of `{x}`, `{y}` and `{z}`."""
    return cpp.format_map(dict(zip("xyz", operands, strict=False)))


def _literal(text: str) -> str:
    """Returns a number as a C++ literal. One without a point is an integer that needs a long double to be exact."""
    if text.lstrip("-").isdigit():
        return f"{text}.0L"
    return _NOT_FINITE.get(text, text)
