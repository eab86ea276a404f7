"""Checks of the generated bindings that OpInfo's samples do not cover. Run as `checks.py CHECK`."""

import sys
import threading
import warnings

import pytest
import torch
from extension import BINDINGS, FUNCTIONS, generated
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

ours, methods = generated._VariableFunctions, generated.methods
x = torch.arange(6.0).view(2, 3)


def every_parser_refuses_alike():
    """Compares the errors for a bad call. They list a parser's signatures, even those that no sample reaches."""
    with_parser = [
        function
        for function in FUNCTIONS
        if len(function.overloads) > 1 or function.overloads[0].inputs or function.overloads[0].outs
    ]
    for function in with_parser:
        answers = []
        for binding in BINDINGS[function.name, function.module, function.is_method]:
            receiver = [x] if function.is_method else []
            try:
                answers.append(binding(*receiver, *[object()] * 40))
            except TypeError as error:
                answers.append(str(error))
        assert answers[0] == answers[1], function.name
        assert isinstance(answers[0], str) or answers[0] is NotImplemented
    assert len(with_parser) >= 1518


def tensor_options():
    assert ours.zeros(2, 3, dtype=torch.int8).dtype == torch.int8
    assert ours.randint(3, (2,)).dtype == torch.int64
    assert ours.ones(2, requires_grad=True).requires_grad
    assert ours.ones(2, out=torch.empty(0), requires_grad=True).requires_grad
    assert methods["new_ones"](x.double(), 2, requires_grad=True).requires_grad
    assert ours.ones_like(x.to("meta")).is_meta
    with pytest.raises(RuntimeError, match="does not match dtype of out parameter"):
        ours.zeros(2, dtype=torch.int8, out=torch.empty(2))
    with pytest.raises(RuntimeError, match="does not match device type of out parameter"):
        ours.zeros(2, device="meta", out=torch.empty(2))


def lazy_device_set_up():
    calls = []

    def refuse():
        calls.append("init")
        raise LookupError

    torch.cuda._lazy_init = refuse
    for make in (lambda: ours.zeros(2, device="cuda"), lambda: methods["new_zeros"](x, 2, device="cuda")):
        with pytest.raises(LookupError):
            make()
    assert calls == ["init"] * 2
    with FakeTensorMode():
        assert methods["new_zeros"](torch.ones(1), 2, device="cuda").is_cuda


def deprecated_signatures():
    with pytest.warns(UserWarning, match="deprecated"):
        assert ours.add(x, 2, x).equal(x * 3)
    warnings.simplefilter("ignore")
    square, out = x[:, :2], torch.empty(0)
    assert ours.addmm(2, square, square, square, out=out) is out
    assert out.equal(2 * square + square @ square)
    assert methods["addmm"](square, 2, 3, square, square).equal(2 * square + 3 * square @ square)


def special_returns():
    assert methods["__and__"](x.int(), "text") is NotImplemented
    tensors = [x.clone()]
    assert ours._foreach_add_(tensors, 1) is tensors
    assert tensors[0].equal(x + 1)
    assert type(ours.max(x, 0)) is generated._return_types.max
    assert dir(generated._return_types) == dir(torch._C._return_types)


def torch_function():
    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return function.__name__, len(args), kwargs or {}

    spy = x.as_subclass(Spy)
    assert ours.add(x, spy, alpha=2) == ("add", 2, {"alpha": 2})
    assert generated._linalg.linalg_det(spy) == ("linalg_det", 1, {})
    assert methods["add"](spy, 1) == ("add", 2, {})
    assert methods["abs"](spy) == ("abs", 1, {})


def symbolic_sizes_and_tracing():
    graph = make_fx(lambda t: ours.zeros(t.size(0) * 2), tracing_mode="symbolic")(x)
    assert graph(torch.ones(5, 3)).shape == (10,)
    warnings.simplefilter("ignore")
    if not hasattr(torch.jit, "trace"):  # later releases have none
        return
    traced = torch.jit.trace(lambda t: methods["view"](t, t.size(0) * 3), x)
    assert traced(torch.ones(5, 3)).shape == (15,)


def releases_the_gil():
    torch.set_num_threads(1)
    sys.setswitchinterval(1000)  # so that only the call can let the other thread run
    big, started, steps = torch.ones(1500, 1500), threading.Event(), []
    thread = threading.Thread(target=lambda: started.wait() and steps.append("other thread"))
    thread.start()
    started.set()
    ours.mm(big, big)
    steps.append("returned")
    thread.join()
    assert steps == ["other thread", "returned"]


globals()[sys.argv[1]]()
print("passed")
