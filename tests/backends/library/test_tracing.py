"""A loaded library under opcheck, torch.compile, torch.export, subclasses and modes."""

import operator

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

pytestmark = pytest.mark.slow


def matrix(**options):
    return torch.randn(3, 4, **options)


SAMPLES = {
    "mix.default": lambda: ((matrix(), torch.randn(4)), {"k": 0.5}),
    "mix.default, strided": lambda: ((matrix().t(), matrix(dtype=torch.float64).t()), {}),
    "mix_.default": lambda: ((matrix(), matrix()), {}),
    "mix.out": lambda: ((matrix(), matrix()), {"out": matrix()}),
    "reverse.default": lambda: ((matrix(), 0), {}),
    "reverse_.default": lambda: ((matrix(),), {}),
    "reverse.out": lambda: ((matrix(),), {"out": matrix()}),
    "ends.default": lambda: ((matrix(),), {}),
    "ends.out": lambda: ((matrix(),), {"first": torch.zeros(3), "last": torch.zeros(3)}),
    "double_into.default": lambda: ((matrix(), matrix(), torch.tensor(0)), {}),
    "total.default": lambda: (([matrix(), matrix()], torch.randn(4)), {}),
    "ramp.default": lambda: ((5,), {"dtype": torch.float64}),
    "scale.Tensor": lambda: ((matrix(requires_grad=True), matrix(requires_grad=True)), {}),
    "scale.Scalar_out": lambda: ((matrix(), 2), {"out": matrix()}),
    "scale_.Scalar": lambda: ((matrix(),), {}),
    "bump.default": lambda: ((matrix(), 1.5), {}),
    "bump_.default": lambda: ((matrix(), 1.5), {}),
    "add_to_functional.default": lambda: ((matrix(), matrix()), {}),
    "cube.default": lambda: ((matrix(requires_grad=True),), {}),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck(zoo, name):
    overload = operator.attrgetter(name.partition(",")[0])(torch.ops.zoo)
    assert set(torch.library.opcheck(overload, *SAMPLES[name]()).values()) == {"SUCCESS"}


class Model(torch.nn.Module):
    def __init__(self, ops):
        super().__init__()
        self.run = lambda x: self.steps(ops, x)

    def forward(self, x):
        return self.run(x)

    @staticmethod
    def steps(ops, x):
        y = ops.mix(x, x[0], k=0.5)
        ops.mix_(y, x)
        doubled = torch.empty_like(y)
        ops.double_into(doubled, ops.scale(y, x))
        first, last = ops.ends(ops.scale(doubled, 2))
        return ops.total([first, ops.bump(last, 1.0)], ops.ramp(x.shape[0]))


@pytest.fixture(params=["module", "torch.ops"])
def model(zoo, request):
    torch._dynamo.reset()
    return Model(zoo if request.param == "module" else torch.ops.zoo)


def test_compile_traces_once_for_all_shapes(model):
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for x in (torch.randn(3, 4), torch.randn(7, 9)):
            assert_close(compiled(x), model(x))


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_shapes_dynamic(model, strict):
    shapes = [{0: torch.export.Dim("rows", min=2), 1: torch.export.Dim("columns", min=2)}]
    program = torch.export.export(model, (matrix(),), dynamic_shapes=shapes, strict=strict)
    assert "zoo.mix.default" in program.graph_module.code
    x = torch.randn(7, 9)
    assert_close(program.run_decompositions().module()(x), model(x))


class Selecting(torch.nn.Module):
    """Calls each variant of a ufunc on rows whose number depends on data."""

    def forward(self, x):
        rows, ops = x[x[:, 0] > 0], torch.ops.zoo
        results = [ops.mix(rows, rows), ops.mix(x[0], rows), ops.mix(rows.t(), rows[:, 0])]
        results += [ops.mix(rows[:, ::2], rows[:, :1]), ops.mix_(rows.clone(), x[0])]
        return [*results, ops.mix.out(rows, rows, out=torch.empty_like(rows))]


@pytest.mark.parametrize("tracer", ["export", "fullgraph"])
def test_sizes_that_depend_on_data(zoo, tracer):
    model, x = Selecting(), matrix().abs()
    if tracer == "export":
        traced = torch.export.export(model, (x,)).run_decompositions().module()
    else:
        traced = torch.compile(model, fullgraph=True, backend="aot_eager")
    for signs in ([1, 1, 1], [1, -1, 1], [-1, 1, -1], [-1, -1, -1]):
        signed = x * torch.tensor(signs)[:, None]
        assert_close(traced(signed), model(signed))


def test_inductor(zoo):
    model, x = Model(zoo), matrix()
    assert_close(torch.compile(model, fullgraph=True)(x), model(x))


def test_out_and_named_tuples_trace(zoo):
    def run(x, out):
        zoo.mix(x, x, out=out)
        return zoo.ends(zoo.extra.cube(out)).last

    x, outs = matrix(), [matrix(), matrix()]
    assert_close(torch.compile(run, fullgraph=True, backend="aot_eager")(x, outs[0]), run(x, outs[1]))
    assert_close(*outs)


def test_a_meta_that_reads_numbers_traces_each_shape(zoo):
    compiled = torch.compile(lambda x: zoo.reverse(x) + 1, fullgraph=True, dynamic=True, backend="aot_eager")
    for x in (torch.randn(3, 4), torch.randn(7, 9)):
        assert_close(compiled(x), x.flip(-1) + 1)


def test_compiled_backward_raises_too(zoo):
    with pytest.raises(RuntimeError, match="derivative for zoo::mix"):
        torch.compile(lambda x: zoo.mix(x, x) + x, backend="aot_eager")(matrix(requires_grad=True)).sum().backward()


def test_subclasses(zoo):
    class Marked(torch.Tensor):
        pass

    x, y = matrix(), matrix()
    assert type(zoo.mix(x, y.as_subclass(Marked))) is Marked
    assert type(zoo.total([x, y.as_subclass(Marked)])[0]) is Marked
    pair = zoo.mix(TwoTensor(x, y), x)
    assert_close([pair.a, pair.b], [zoo.mix(x, x), zoo.mix(y, x)])


@pytest.mark.parametrize("base", [TorchFunctionMode, TorchDispatchMode])
def test_modes(zoo, base):
    seen, x = [], matrix()

    class Recording(base):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **kwargs or {})

        __torch_dispatch__ = __torch_function__

    with Recording():
        zoo.mix(x, x)
    assert seen == [torch.ops.zoo.mix.default]


def test_vmap(zoo):
    x = matrix()
    assert_close(torch.vmap(zoo.mix)(x, x * 2), zoo.mix(x, x * 2))
