"""Compares the formulas of a library with their unfused forms, on every device present."""

import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path

from schemac.base.diagnostics import CompileError, Diagnostic, Location
from schemac.build import load
from schemac.build.verify.report import Report
from schemac.driver.compile import analyze
from schemac.profiles.library import LibraryProfile


def verify(
    source: str | os.PathLike[str], *, profile: str | os.PathLike[str] | None = None, time: bool = False
) -> Iterator[Report]:
    """Builds and loads a library, and yields a report for each formula on each device.

    With `time`, each formula that passes is also timed. Raises CompileError if there is nothing to verify.
    """
    library, place = analyze(source, profile=Path(profile) if profile else None), Location(str(source))
    operators = [operator for operator in library.operators if operator.formula and not operator.is_internal]
    if not operators:
        hint = "`verify` checks the operators that have `elementwise` or `formula`"
        raise CompileError(Diagnostic("no-formulas", f"`{library.name}` has no formulas to verify", place, hint))
    if importlib.util.find_spec("torch") is None:
        raise CompileError(Diagnostic("no-pytorch", "verifying a library needs PyTorch, which is not installed", place))
    from schemac.build.verify.checks import check, devices
    from schemac.build.verify.subject import Subject
    from schemac.build.verify.timing import measure

    module = load(source, profile=profile, stub=False)
    for operator in operators:
        subject = Subject.of(operator, library, module, LibraryProfile.load(profile))
        for device in devices():
            report = check(subject, device)
            yield report._replace(timings=measure(subject, device)) if time and report.passed else report
