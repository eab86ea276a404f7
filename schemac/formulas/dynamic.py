"""Makes the dynamic form of an operator, which torch.compile calls when a number changes from call to call.

torch.compile traces again for each value of a number that it passes to a custom operator. So the dynamic operator takes
its numbers as 0-d tensors. Tracing must still know the shapes of the results, and so which branches a call takes. For
that, the caller makes each *guarded* comparison itself, as in `weight_decay != 0`, and passes a mask of the outcomes.
A number that shapes depend on in any other way stays a number.
"""

from attrs import evolve

from schemac import ir
from schemac.formulas.functions import COMPARISONS
from schemac.formulas.integers import integer_steps
from schemac.formulas.structure import STRUCTURES, shaping_steps, steps_read_by

# The functions that a guarded comparison may apply to its numbers. None of them can raise in Python.
GUARDED_ARITHMETIC = {"add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "neg": "-{}", "abs": "abs({})"}
_MOST_GUARDS = 63


def guarded_comparisons(formula: ir.Formula) -> list[int]:
    """Returns the steps that compare numbers to decide a branch or an assertion, in the order of their bits."""
    allowed = {"argument", "number", *GUARDED_ARITHMETIC}
    comparisons = [index for index in sorted(shaping_steps(formula)) if formula.steps[index].function in COMPARISONS]
    return [
        index
        for index in comparisons
        if all(
            formula.steps[read].function in allowed for read in steps_read_by(formula, formula.steps[index].operands)
        )
    ][:_MOST_GUARDS]


def dynamic_numbers(owner: ir.Operator) -> list[int]:
    """Returns the positions of the arguments that become tensors, for an operator that has a formula of its own."""
    assert owner.formula is not None
    if not any(map(_may_change, owner.schema.inputs)):
        return []
    formula, guarded = owner.formula, guarded_comparisons(owner.formula)
    steps = tuple(evolve(step, operands=()) if index in guarded else step for index, step in enumerate(formula.steps))
    fixed = shaping_steps(evolve(formula, steps=steps)) | steps_read_by(formula, _integer_exponents(owner, formula))
    names = {steps[index].text for index in fixed if steps[index].function == "argument"}
    return [place for place, own in enumerate(owner.schema.inputs) if _may_change(own) and own.name not in names]


def _may_change(argument: ir.Argument) -> bool:
    return argument.leaf in ("float", "int", "Scalar")


def _integer_exponents(owner: ir.Operator, formula: ir.Formula) -> list[int]:
    """Returns the exponents of powers such as `2 ** n`, as their sign decides whether the power is an integer."""
    integers = {*integer_steps(owner, formula)}
    integers |= {index for index, step in enumerate(formula.steps) if step.function in STRUCTURES}
    powers = [step for step in formula.steps if step.is_uniform and step.function in ("pow", "pow_by")]
    return [step.operands[1] for step in powers if integers.issuperset(step.operands)]


def dynamic_name(name: ir.OperatorName) -> ir.OperatorName:
    return ir.OperatorName(f"_dynamic_{name.identifier}")
