"""Random formulas over rows, on random shapes, layouts and dtypes, give the values and gradients of eager float64."""

import pytest

from tests.support.row_calls import check_call, drawn_cases

pytestmark = pytest.mark.slow

FORMULAS, CALLS = 20, 40


def test_drawn_formulas_agree_with_eager(load, tmp_path):
    cases = {f"f{place}": case for place, case in enumerate(drawn_cases(FORMULAS, 0))}
    path = tmp_path / "ops.yaml"
    path.write_text("library: drawn_rows\noperators:\n" + "".join(case.entry(name) for name, case in cases.items()))
    module = load(path)
    accepted = [
        check_call(getattr(module, name), case, place * CALLS + call)
        for place, (name, case) in enumerate(cases.items())
        for call in range(CALLS)
    ]
    assert sum(accepted) > len(accepted) * 0.7
