"""A library's functions take numbers as PyTorch's own do, and choose the overload that `torch.ops` chooses."""

import numpy
import pytest
import torch

pytestmark = pytest.mark.slow
X = torch.ones(1, 2, 3)
VALUES = {
    "int": 1,
    "bool": True,
    "float": 1.5,
    "complex": 1j,
    "None": None,
    "str": "1",
    "numpy.int64": numpy.int64(1),
    "numpy.uint8": numpy.uint8(1),
    "numpy.float32": numpy.float32(1.5),
    "numpy.float64": numpy.float64(1.5),
    "numpy.bool": numpy.True_,
    "float array": numpy.array(1.5),
    "int tensor": torch.tensor(1),
    "float tensor": torch.tensor(1.5),
    "complex tensor": torch.tensor(1j),
    "vector of one int": torch.tensor([1]),
    "vector of one float": torch.tensor([1.5]),
    "vector": torch.tensor([0, 1]),
    "parameter": torch.nn.Parameter(torch.tensor(1.5)),
    "range": range(1, 2),
}
# For each parameter of `zoo.echo`, one of PyTorch's functions that has a parameter of that type.
BUILT_IN = {
    "integer": lambda value: torch.polygamma(value, X),
    "size": torch.eye,
    "maybe_integer": lambda value: torch.argmax(X, value),
    "real": lambda value: torch._C._nn.huber_loss(X, X, 0, value),
    "maybe_real": lambda value: torch.nan_to_num(X, value),
    "scalar": lambda value: torch.scalar_tensor(value, dtype=torch.cdouble),
    "flag": lambda value: torch.argmax(X, 0, value),
    "one_or_more": lambda value: torch._C._nn.adaptive_max_pool2d(X, value),
    "integers": lambda value: torch.flip(X, value),
    "reals": lambda value: torch._C._nn._test_optional_floatlist(torch.zeros(1), value),
}


def outcome(function, *args, errors=TypeError, **kwargs):
    try:
        return function(*args, **kwargs)
    except errors:
        return None


def as_argument(parameter, value):
    return [value] if parameter in ("integers", "reals") else value


def compiled(function, backend="aot_eager"):
    torch._dynamo.reset()
    return torch.compile(function, fullgraph=True, backend=backend)


@pytest.mark.parametrize("parameter", BUILT_IN)
def test_numbers_are_taken_and_refused_as_by_pytorch(zoo, parameter):
    for name, value in VALUES.items():
        argument = as_argument(parameter, value)
        is_taken = outcome(BUILT_IN[parameter], argument, errors=(TypeError, RuntimeError)) is not None
        result = outcome(zoo.echo, X, **{parameter: argument})
        assert (result is not None) == is_taken, name
        if is_taken:
            assert result.item() == complex(0 if value is None else value), name


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ("integer", "numpy.int64"),
        ("size", "int tensor"),
        ("maybe_integer", "None"),
        ("real", "numpy.float64"),
        ("maybe_real", "int tensor"),
        ("scalar", "numpy.int64"),
        ("scalar", "int tensor"),
        ("one_or_more", "numpy.int64"),
        ("integers", "int tensor"),
    ],
)
def test_compiled_code_takes_numbers_too(zoo, parameter, name):
    """Tests only Dynamo: in later tracing such a number has no value, and PyTorch's operators cannot read it either."""

    def run(x, value):
        return zoo.echo(x, **{parameter: as_argument(parameter, value)})

    assert compiled(run, "eager")(X, VALUES[name]) == run(X, VALUES[name])


@pytest.mark.parametrize("number", [numpy.int64, torch.tensor])
def test_a_compiled_size_or_scalar_follows_its_value(zoo, number):
    run = compiled(lambda value: zoo.scale_(zoo.ramp(value), value))
    assert [run(number(value)).tolist() for value in (2, 3)] == [[0, 2], [0, 3, 6]]


@pytest.mark.parametrize(("parameter", "name"), [("integer", "numpy.float32"), ("real", "parameter"), ("flag", "int")])
def test_compiled_code_refuses_numbers_too(zoo, parameter, name):
    with pytest.raises(Exception, match=f"argument '{parameter}' must be"):
        compiled(lambda x, value: zoo.echo(x, **{parameter: value}))(X, VALUES[name])


def test_a_function_and_torch_ops_choose_the_same_overload(zoo):
    for name, value in VALUES.items():
        assert outcome(zoo.kind, value) == outcome(torch.ops.zoo.kind, value), name
        assert outcome(zoo.pick, X, value) == outcome(torch.ops.zoo.pick, X, value=value), name


@pytest.mark.parametrize(("name", "overload"), [("int", 2), ("float", 1), ("complex", 3), ("float tensor", 4)])
def test_the_narrowest_overload_is_chosen_in_any_mode(zoo, name, overload):
    def run(x, value):
        return [zoo.pick(x, value), torch.ops.zoo.pick(x, value)]

    assert run(X, VALUES[name]) == compiled(run)(X, VALUES[name]) == [overload, overload]


def test_overloads_are_defined_narrowest_first(zoo):
    """TorchScript tries overloads in the order of definition, as does `torch.ops` without the Python package."""
    assert torch.ops.zoo.kind.overloads() == ["int", "float", "Scalar"]
    assert torch.jit.CompilationUnit("def f():\n  return torch.ops.zoo.kind(3)\n").f() == "int"


def test_proxies_stand_for_tensors_and_numbers(zoo):
    def run(x):
        return zoo.echo(x, integer=x.size(2)) + torch.ops.zoo.pick(x, x.size(2)) + zoo.pick(x, 1.5)

    assert torch.fx.symbolic_trace(run)(X) == 3 + 2 + 1


@pytest.mark.parametrize("name", ["echo", "pick"])
def test_an_unknown_keyword_is_named(zoo, name):
    with pytest.raises(TypeError, match=rf"{name}\(\) got an unexpected keyword argument 'valeu'"):
        getattr(zoo, name)(X, valeu=1)


def test_earlier_calls_never_change_the_choice_of_an_overload(zoo):
    """Choices are remembered by the classes of arguments, though some tensors are numbers and others are not."""
    support = zoo._schemac_support
    values = [*VALUES.values(), 2**70, torch.tensor(True), [1], [1.5], [], (torch.tensor(1),), [torch.tensor(1.5)]]
    calls = [("kind", (value,), {}) for value in values] + [("kind", (), {"value": value}) for value in values]
    for value in values:
        calls += [("pick", (X, value), {}), ("pick", (X, value, True), {}), ("pick", (X,), {"value": value})]
        calls += [("pick", (), {"value": value, "x": X}), ("pick", (X,), {"unused": True, "value": value})]
        calls += [("scale", (X, value), {}), ("scale", (X,), {"by": value}), ("scale", (X,), {"out": value})]

    def afresh(name, *args, **kwargs):
        overloads = getattr(zoo, f"_schemac_{name}_overloads").overloads
        return support._choose(name, overloads, args, kwargs)[0](*args, **kwargs)

    def told(function, *args, **kwargs):
        try:
            return repr(function(*args, **kwargs))
        except (TypeError, RuntimeError, OverflowError) as error:
            return repr(error).partition("\\n")[0]

    for name, args, kwargs in [*calls, *reversed(calls)]:
        if isinstance(kwargs.get("out"), torch.Tensor):
            kwargs = {"out": torch.empty_like(X)}
        assert told(getattr(zoo, name), *args, **kwargs) == told(afresh, name, *args, **kwargs), (name, args, kwargs)


def test_a_call_like_an_earlier_one_chooses_nothing(zoo, monkeypatch):
    def run():
        return [zoo.pick(X, 1), zoo.pick(X, X), zoo.pick(value=1.5, x=X), torch.ops.zoo.pick(X, 1j)]

    assert run() == [2, 4, 1, 3]
    monkeypatch.delattr(zoo._schemac_support, "_choose")
    assert run() == [2, 4, 1, 3]


def test_a_new_choice_does_not_make_compiled_code_recompile(zoo):
    run = compiled(lambda x: zoo.pick(x, 1), "eager")
    assert run(X) == 2
    assert zoo.pick(unused=False, value=True, x=torch.nn.Parameter(X)) == 1
    with torch.compiler.set_stance("fail_on_recompile"):
        assert run(X) == 2
