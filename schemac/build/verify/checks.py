"""Runs every check of one formula on one device."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from schemac import ir
from schemac.build.verify.cases import CONTIGUOUS, Case, cases, dtype_name, make_case
from schemac.build.verify.expected import Expected, expect, gradients
from schemac.build.verify.report import Failure, Report
from schemac.build.verify.subject import Subject, as_list, registered

Outcomes = Iterator[Failure | None]  # None for a check that passed
_OPCHECK_ELEMENTS = 8


def devices() -> list[torch.device]:
    """Returns the CPU and each visible GPU."""
    return [torch.device("cpu"), *(torch.device("cuda", index) for index in range(torch.cuda.device_count()))]


def check(subject: Subject, device: torch.device) -> Report:
    """Compares values and gradients in every case, and runs `opcheck` on each variant."""
    outcomes = [outcome for case in cases(subject.schema, subject.dtypes, device) for outcome in compare(subject, case)]
    case = _finite_case(subject, device)
    for variant in subject.group.operators:
        outcomes += _guarded(f"opcheck of {variant.name}", case, partial(_opcheck, subject, variant, case))
    failures = sorted(filter(None, outcomes), key=lambda failure: -failure.excess)
    operator, dtypes = subject.group.functional, tuple(map(dtype_name, subject.dtypes))
    place = operator.origin.locate("elementwise")
    return Report(operator.qualified_name, place, str(device), dtypes, len(outcomes), tuple(failures))


def compare(subject: Subject, case: Case) -> Outcomes:
    """Compares the results of each variant, and the gradients, with those of the unfused form."""
    results, by_tensor = expect(subject.formula, case)
    yield from _guarded("the call", case, partial(_check_call, subject, case, results))
    for variant in subject.group.operators:
        yield from _guarded(str(variant.name), case, partial(_check_variant, subject, variant, case, results))
    # One kernel computes all gradients, and each gradient has another for when it alone is wanted.
    for names in dict.fromkeys([tuple(case.tensors), *((name,) for name in case.tensors)]):
        wanted = {name: by_tensor[name].summed_to(case.tensors[name]) for name in names}
        yield from _guarded("the backward", case, partial(_check_gradients, subject, case, wanted))


def _guarded(label: str, case: Case, run: Callable[[], Outcomes]) -> Outcomes:
    """Yields the outcomes of `run`. An error in the operator is a failure, which does not stop the other checks."""
    try:
        yield from run()
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        yield Failure(label, str(case), f"{type(error).__name__}: {first_line}")


def _check_call(subject: Subject, case: Case, expected: Sequence[Expected]) -> Outcomes:
    for place, (result, wanted) in enumerate(zip(subject.call(case.tensors, case.numbers), expected, strict=True)):
        yield _mismatch(f"result {place}", case, result, wanted)


def _check_variant(subject: Subject, variant: ir.Operator, case: Case, expected: Sequence[Expected]) -> Outcomes:
    """Calls a variant through the dispatcher. If it writes to arguments, those must hold the results."""
    positional, keywords = subject.arguments(variant, case)
    given = dict(zip([argument.name for argument in variant.schema.positional], positional, strict=True)) | keywords
    written = [given[argument.name] for argument in variant.schema.arguments if argument.is_mutable]
    if any(tensor.shape != case.shape for tensor in written):
        return  # a tensor that is broadcast cannot be updated in place
    returned = registered(variant)(*positional, **keywords)
    for place, (result, wanted) in enumerate(zip(written or as_list(returned), expected, strict=True)):
        yield _mismatch(f"result {place} of {variant.qualified_name}", case, result, wanted)


def _check_gradients(subject: Subject, case: Case, expected: dict[str, Expected]) -> Outcomes:
    tensors = {name: tensor.detach().requires_grad_(name in expected) for name, tensor in case.tensors.items()}
    found = gradients(subject.call(tensors, case.numbers), case.grads, [tensors[name] for name in expected])
    for (name, wanted), gradient in zip(expected.items(), found, strict=True):
        label = f"gradient of {name}" if len(expected) == len(tensors) else f"gradient of {name} alone"
        yield _mismatch(label, case, gradient, wanted)


def _mismatch(label: str, case: Case, actual: Tensor, expected: Expected) -> Failure | None:
    """Describes the worst element of `actual`, or returns None if all are acceptable."""
    found, wanted = ((actual.dtype, list(actual.shape)), (case.dtype, list(expected.value.shape)))
    if found != wanted:
        return Failure(label, str(case), f"got {found[0]} of shape {found[1]}, not {wanted[0]} of shape {wanted[1]}")
    actual = actual.detach().cpu()
    excess = expected.excess(actual)
    if not excess.any():
        return None
    index = tuple(map(int, torch.unravel_index(excess.argmax(), excess.shape)))
    digits = 17 if case.dtype == torch.float64 else 9
    detail = f"got {actual[index]:.{digits}g}, expected {expected.value[index]:.{digits}g}"
    detail += f" within {expected.allowed[index]:.2g} at {list(index)}"
    if actual.shape == case.shape:  # otherwise it is a sum over many inputs
        inputs = {name: tensor.expand(case.shape)[index].item() for name, tensor in case.tensors.items()} | case.numbers
        detail += ", for " + ", ".join(f"{name}={value:.{digits}g}" for name, value in inputs.items())
    return Failure(label, str(case), detail, float(excess[index]))


def _finite_case(subject: Subject, device: torch.device) -> Case:
    """Returns a few elements whose results and gradients are finite, since `opcheck` takes a NaN for a mismatch."""
    case = make_case(subject.schema, CONTIGUOUS, subject.dtypes[0], device)
    results, by_tensor = expect(subject.formula, case)
    limit = torch.finfo(case.dtype).max ** 0.5
    is_finite = torch.stack([value.abs() + allowed < limit for value, allowed in (*results, *by_tensor.values())]).all(
        0
    )
    return case.with_tensors(lambda tensor: tensor[is_finite.to(device)][:_OPCHECK_ELEMENTS].clone())


def _opcheck(subject: Subject, variant: ir.Operator, case: Case) -> Outcomes:
    if variant is subject.group.functional and subject.formula.backwards:
        case = case.with_tensors(lambda tensor: tensor.detach().requires_grad_())
    torch.library.opcheck(registered(variant), *subject.arguments(variant, case))
    yield None
