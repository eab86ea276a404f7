"""What `schemac verify` found for one formula on one device, as text and as JSON."""

from typing import Any, NamedTuple

from schemac.base.diagnostics import Location


class Failure(NamedTuple):
    """A check that failed. Of several, the worst is the one with the greatest `excess`."""

    check: str  # such as "result 0" or "gradient of x"
    case: str  # the dtype and the layout of the inputs
    detail: str
    excess: float = float("inf")  # the error, as a multiple of the allowed error

    def __str__(self) -> str:
        return f"{self.check} ({self.case}): {self.detail}"


class Timing(NamedTuple):
    """The median seconds of one call, for each way to run a formula."""

    job: str
    dtype: str
    elements: int
    fused: float
    eager: float
    inductor: float | None = None  # None if Inductor cannot compile the formula on this machine

    def __str__(self) -> str:
        times = f"fused {self.fused * 1e6:,.0f} us, eager {self._beside(self.eager)}"
        return f"{self.job}, {self.elements:,} of {self.dtype}: {times}, Inductor {self._beside(self.inductor)}"

    def _beside(self, seconds: float | None) -> str:
        return "failed to compile" if seconds is None else f"{seconds * 1e6:,.0f} us ({seconds / self.fused:.2f}x)"


class Report(NamedTuple):
    """The outcome of all checks of one formula on one device."""

    operator: str
    location: Location
    device: str
    dtypes: tuple[str, ...]
    checks: int
    failures: tuple[Failure, ...]  # the worst first
    timings: tuple[Timing, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.failures

    def as_json(self) -> dict[str, Any]:
        return {
            "operator": self.operator,
            "device": self.device,
            "dtypes": self.dtypes,
            "passed": self.passed,
            "checks": self.checks,
            "failures": [{"check": check, "case": case, "detail": detail} for check, case, detail, _ in self.failures],
            "timings": [timing._asdict() for timing in self.timings],
        }

    def __str__(self) -> str:
        name = f"{self.operator} on {self.device}"
        if self.failures:
            return f"FAILED {name}: {len(self.failures)} of {self.checks} checks\n       worst: {self.failures[0]}"
        return "\n       ".join(
            [f"ok     {name}: {self.checks} checks in {', '.join(self.dtypes)}", *map(str, self.timings)]
        )
