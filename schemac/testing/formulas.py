"""A strategy for the text of elementwise formulas."""

from collections.abc import Sequence

from hypothesis import strategies as st

from schemac.formulas.functions import FUNCTIONS
from schemac.lowering.names import free_name

_CALLS = [
    f"{name}({', '.join(['{}'] * len(function.derivatives))})"
    for name, function in FUNCTIONS.items()
    if function.is_public and not function.conditions
]
_OPERATIONS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "(-{})", "({} ** 2)", "({} ** -0.5)"]
_CHOICES = ["where({} < {}, {}, {})", "where(not {} >= 0 or {} == 1, {}, 2)", "({} * ({} > 0))"]


@st.composite
def formulas(draw: st.DrawFn, tensors: Sequence[str], numbers: Sequence[str] = (), max_steps: int = 6) -> str:
    """Draws the text of a formula over the named tensor and number arguments.

    It is a chain of assignments, each of which reads the one before it. Its results may be NaN.
    """
    values, lines = [*numbers, "0.5", "3", *tensors], []
    forms = st.sampled_from(_CALLS) | st.sampled_from(_OPERATIONS) | st.sampled_from(_CHOICES + _OPERATIONS)
    for index, form in enumerate(draw(st.lists(forms, min_size=max_steps // 2, max_size=max_steps))):
        others = [draw(st.sampled_from(values[::-1][1:])) for _ in range(form.count("{}") - 1)]
        name = free_name(f"step{index}", values)
        lines.append(f"{name} = {form.format(values[-1], *others)}")
        values.append(name)
    return "; ".join([*lines, " * ".join([values[-1], *tensors[:-1]])])
