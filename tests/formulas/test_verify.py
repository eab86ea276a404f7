"""`schemac verify` passes a correct library, and catches small faults in values and gradients."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from attrs import evolve

import schemac
from schemac.build.verify import checks, timing
from schemac.build.verify.cases import CONTIGUOUS, Case, cases, make_case
from schemac.build.verify.expected import expect
from schemac.build.verify.subject import Subject
from schemac.build.verify.unfused import eager_function
from schemac.cli import main
from schemac.formulas.functions import FUNCTIONS

SOURCE = Path(__file__).with_name("ops.yaml")
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def subjects(ops):
    library = schemac.analyze(SOURCE)
    groups = [group for group in library.groups if group.functional.elementwise]
    return {group.functional.name.name: Subject.of(group, library, ops) for group in groups}


@pytest.fixture
def formula_of(library_file):
    def read(text, arguments="Tensor gate, Tensor up"):
        path = library_file(f"  - func: f({arguments}) -> Tensor\n    elementwise: {text}\n")
        return schemac.analyze(path).find("f")

    return read


@pytest.fixture
def command(ops, monkeypatch):
    """Runs the command with one formula in view. The library is the one that the tests have built."""

    def run(name, *flags, formula=None):
        library = schemac.analyze(SOURCE)
        group = library.group_of(library.find(name))
        group = evolve(group, functional=evolve(group.functional, formula=formula or group.functional.formula))
        monkeypatch.setattr("schemac.build.verify.analyze", lambda *_, **__: evolve(library, groups=(group,)))
        monkeypatch.setattr("schemac.build.verify.load", lambda *_, **__: ops)
        monkeypatch.setattr(checks, "devices", lambda: [CPU])
        return main(["verify", str(SOURCE), *flags])

    return run


def failures(subject, dtypes):
    outcomes = (outcome for case in cases(subject.schema, dtypes, CPU) for outcome in checks.compare(subject, case))
    return list(filter(None, outcomes))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swiglu", "huber", "adam", "apart", "nested", "divided", "clipped"])
def test_a_correct_formula_raises_no_alarm(subjects, name):
    assert failures(subjects[name], subjects[name].dtypes) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "error"), [(torch.float64, 1e-13), (torch.float32, 1e-5), (torch.float16, 1e-4), (torch.bfloat16, 1e-3)]
)
def test_a_small_error_is_caught_in_every_variant(subjects, formula_of, dtype, error):
    wrong = formula_of(f"gate * sigmoid(gate) * up * (1 + {error})").formula
    failed = {failure.check for failure in failures(subjects["swiglu"]._replace(formula=wrong), (dtype,))}
    variants = {f"result 0 of formulas::{name}" for name in ("swiglu", "swiglu_", "swiglu.out")}
    assert failed >= {"result 0", "gradient of gate", "gradient of up", *variants}


@pytest.mark.slow
def test_a_wrong_gradient_is_caught_where_the_values_are_right(subjects, formula_of):
    wrong = formula_of("gate * sigmoid(gate) * (up + 0.0001 * (up - detach(up)))").formula
    failed = failures(subjects["swiglu"]._replace(formula=wrong), (torch.float32,))
    assert {failure.check for failure in failed} == {"gradient of up", "gradient of up alone"}
    assert "float32, broadcast" in {failure.case for failure in failed}


@pytest.mark.slow
def test_a_wrong_gradient_at_a_kink_is_caught(subjects, formula_of):
    wrong = formula_of("min(max(x, low), high)", "Tensor x, Tensor low, Tensor high").formula
    failed = failures(subjects["between"]._replace(formula=wrong), (torch.float32,))
    assert {failure.check.split()[0] for failure in failed} == {"gradient"}


def spoil_the_tail(result):
    if result.numel() % 16 and result.dim() == 1:
        result.data[-1] = torch.nan
    return result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "detail"),
    [(spoil_the_tail, "got nan"), (torch.Tensor.double, "got torch.float64"), (torch.linalg.inv, "Error: linalg.inv")],
)
def test_a_faulty_call_is_caught(subjects, ops, spoil, detail):
    subject = subjects["swiglu"]._replace(function=lambda *tensors: spoil(ops.swiglu(*tensors)))
    assert detail in failures(subject, (torch.float32,))[0].detail


@pytest.mark.slow
def test_a_fault_that_only_opcheck_sees_is_caught(subjects):
    with torch.library._scoped_library("formulas", "IMPL") as library:
        library.impl("rounded", lambda x: x.new_empty(1), "Meta", allow_override=True)
        report = checks.check(subjects["rounded"], CPU)
    assert [failure.check for failure in report.failures] == ["opcheck of rounded"]


@pytest.mark.slow
def test_the_command_prints_a_line_for_a_formula(command, capsys):
    assert command("rounded") == 0
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("ok     formulas::rounded on cpu: ")


@pytest.mark.slow
def test_the_command_fails_with_the_worst_case(command, formula_of, capsys):
    wrong = formula_of("x + detach(round(x) - x) + (x == 2)", "Tensor x").formula
    assert command("rounded", "--time", formula=wrong) == 1
    printed = capsys.readouterr()
    first, worst = printed.out.splitlines()
    assert first.startswith("FAILED formulas::rounded on cpu: ")
    assert "got 2, expected 3 within " in worst
    assert worst.endswith("for x=2")
    assert "[verify-failed]" in printed.err


@pytest.mark.slow
def test_json_with_times(command, monkeypatch, capsys):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))  # Inductor would build C++
    monkeypatch.setattr(timing, "_SECONDS_EACH", 0.001)
    assert command("rounded", "--json", "--time") == 0
    (report,) = json.loads(capsys.readouterr().out)
    assert (report["operator"], report["passed"], report["failures"]) == ("formulas::rounded", True, [])
    assert [row["job"] for row in report["timings"]] == ["forward", "with backward"]
    assert all(row[contender] > 0 for row in report["timings"] for contender in ("fused", "eager", "inductor"))


@pytest.mark.parametrize(
    "text", ["1 - cos(x)", "floor(x / 0.1)", "exp(exp(x)) / (1 + exp(exp(x)))", "log(1 - tanh(x))"]
)
def test_ill_conditioned_points_allow_eager_but_not_nonsense(formula_of, text):
    operator = formula_of(text, "Tensor x")
    case = make_case(operator.schema, CONTIGUOUS, torch.float32, CPU)
    (expected,), _ = expect(operator.formula, case)
    eager = eval(text, {**vars(torch), **case.tensors})
    assert not expected.excess(eager).any()
    assert expected.excess(eager + 0.01).bool().float().mean() > 0.7


@pytest.mark.parametrize("text", ["log(1 - tanh(x))", "1 / (1 - tanh(x))", "atanh(tanh(x))"])
def test_a_kernel_may_land_on_a_pole_that_eager_misses(formula_of, text):
    operator = formula_of(text, "Tensor x")
    x = torch.linspace(7, 10, 1000, requires_grad=True)
    case = Case("near a pole", torch.float32, {"x": x}, {}, [torch.ones(1000)])
    (value,), gradients = expect(operator.formula, case)
    saturated = x.tanh() + (x > 8.4) * (1 - x.tanh()).detach()  # within 2 ulp
    result = eval(text, {**vars(torch), "x": x, "tanh": lambda _: saturated})
    assert result.isinf().any()
    assert not value.excess(result.detach()).any()
    assert not gradients["x"].excess(*torch.autograd.grad(result.sum(), x)).any()


def test_every_function_has_an_unfused_form():
    only_in_derivatives = {"mask", "zero_like", "shares_ties"}
    assert all(callable(eager_function(name)) for name in FUNCTIONS.keys() - only_in_derivatives)


def test_a_library_without_formulas(library_file, capsys):
    assert main(["verify", str(library_file("  - func: f(Tensor x) -> Tensor\n"))]) == 1
    assert "`lib` has no formulas to verify [no-formulas]" in capsys.readouterr().err


def test_a_machine_without_pytorch():
    script = "import sys; sys.modules['torch'] = None; from schemac.cli import main; sys.exit(main(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", script, "verify", SOURCE], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.endswith("needs PyTorch, which is not installed [no-pytorch]\n")
