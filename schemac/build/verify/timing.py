"""Times a formula beside its unfused form, run eagerly and compiled by Inductor."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor
from torch._dynamo.exc import BackendCompilerFailed
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.benchmark import Timer

from schemac.build.verify.cases import Case, Layout, dtype_name, fractions
from schemac.build.verify.expected import gradients
from schemac.build.verify.report import Timing
from schemac.build.verify.subject import Subject
from schemac.build.verify.unfused import Unfused

Contender = Callable[[Mapping[str, Tensor]], list[Tensor]]
_ELEMENTS = {"cpu": 2**20, "cuda": 2**24}
_WIDTH = 1024  # of the rows of a `formula`
_ROUNDS = 3
_SECONDS_EACH = 0.1


def measure(subject: Subject, device: torch.device) -> tuple[Timing, ...]:
    """Times a call, and a call with its backward, on large contiguous tensors of the formula's first dtype."""
    dtype, elements = subject.dtypes[0], _ELEMENTS[device.type]
    shape = (elements,) if subject.formula.is_elementwise else (elements // _WIDTH, _WIDTH)
    case = subject.inputs.case(Layout("timed", (shape,), fractions), dtype, device)
    if case is None:
        return ()
    elements = max(tensor.numel() for tensor in case.tensors.values())
    call = Unfused(subject.formula, case.arguments)
    # As a graph, the unfused form costs no more than the same text in Python would.
    eager = make_fx(lambda tensors: call.again(tensors))(case.tensors)

    def fused(tensors: Mapping[str, Tensor]) -> list[Tensor]:
        """An update is made in place, unless autograd needs the old values."""
        return subject.call({**tensors, **case.numbers}, copies=tensors is not case.tensors)

    # Once glibc has freed a block this large, it keeps smaller ones for reuse, as in a program that has run a while.
    # Otherwise the time of a contender with many temporaries is mostly page faults.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    torch.compiler.reset()  # Dynamo recompiles a function only a few times
    inductor = torch.compile(eager, fullgraph=True, dynamic=False)
    jobs = {"forward": _forward} | ({"with backward": _with_backward} if subject.formula.backwards else {})
    timings = []
    with torch.cuda.device(device.index if device.type == "cuda" else -1):  # the timer waits for the current GPU
        for name, job in jobs.items():
            runs = [partial(job, contender, case) for contender in (fused, eager, inductor)]
            seconds = _seconds(runs if _compiles(runs[2]) else runs[:2])
            timings.append(Timing(name, dtype_name(dtype), elements, *seconds))
    return tuple(timings)


def _forward(contender: Contender, case: Case) -> None:
    contender(case.tensors)


def _with_backward(contender: Contender, case: Case) -> None:
    tensors = {
        name: tensor.detach().requires_grad_(name in case.differentiable) for name, tensor in case.tensors.items()
    }
    gradients(contender(tensors), case.grads, [tensors[name] for name in case.differentiable])


def _compiles(run: Callable[[], None]) -> bool:
    """Makes the first call, in which Inductor compiles, and returns whether it could."""
    try:
        run()
    except BackendCompilerFailed:
        return False
    return True


def _seconds(runs: Sequence[Callable[[], None]]) -> list[float]:
    """Returns each function's median time in its best round. They take turns, so that other load affects all alike."""
    timers = [Timer("run()", globals={"run": run}, num_threads=torch.get_num_threads()) for run in runs]
    rounds = [[timer.blocked_autorange(min_run_time=_SECONDS_EACH).median for timer in timers] for _ in range(_ROUNDS)]
    return [min(medians) for medians in zip(*rounds, strict=True)]
