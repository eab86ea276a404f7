"""A formula goes where its expression went: to subclasses, other devices, export, TorchScript and autocast."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from tests.formulas.calls import CALLS, POINTWISE, ROWS, random, with_gradients

pytestmark = pytest.mark.slow
for_each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def run_python(ops, *arguments):
    """Runs Python in a new process, in which the built library can be imported."""
    environment = os.environ | {"PYTHONPATH": str(Path(ops.__file__).parent.parent)}
    run = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False)
    assert run.stdout == "done\n", run.stderr


class PlainCalls(TorchDispatchMode):
    """Records the names of the operators that subclasses call on their plain tensors."""

    def __enter__(self):
        self.names = []
        super().__enter__()
        return self.names

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if any(type_ is not torch.Tensor and type_.__name__ != "FakeTensor" for type_ in types):
            return NotImplemented
        self.names.append(operator.name())
        return operator(*args, **(kwargs or {}))


def test_elementwise_formulas_and_their_variants_are_tagged_pointwise(ops):
    library = torch.ops.formulas
    for operator in library.swiglu.default, library.swiglu_.default, library.adam.out:
        assert torch.Tag.pointwise in operator.tags
    for operator in library.norm.default, library._adam_backward.default:
        assert torch.Tag.pointwise not in operator.tags


# DTensor. This process is rank 0 of 2, in a group whose collectives move nothing.


@pytest.fixture(scope="module")
def mesh():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    yield init_device_mesh("cpu", (2,))
    torch.distributed.destroy_process_group()


@pytest.fixture
def dt():
    import torch.distributed.tensor

    return torch.distributed.tensor


def collectives(names):
    return [name for name in names if "c10d" in name]


@pytest.mark.parametrize(("name", "dimension"), [*[(name, 1) for name in CALLS], *[(name, 2) for name in POINTWISE]])
def test_a_dtensor_stays_sharded_and_fused(ops, mesh, dt, name, dimension):
    call, shards = CALLS[name], random(*[(2, 3, 4)] * 3)
    tensors = [dt.DTensor.from_local(shard.clone(), mesh, [dt.Shard(dimension)]) for shard in shards]
    with PlainCalls() as names:
        actual = with_gradients(call, ops, tensors)
    assert {tensor.placements for tensor in actual} == {(dt.Shard(dimension),)}
    assert_close([tensor.to_local() for tensor in actual], with_gradients(call, ops, shards))
    assert not collectives(names)
    assert any(name.startswith("formulas::") and name.endswith("_backward") for name in names)


@pytest.mark.parametrize("name", ROWS)
def test_a_row_that_is_sharded_is_gathered(ops, mesh, dt, name):
    tensors = [dt.DTensor.from_local(shard, mesh, [dt.Shard(1)]) for shard in random(*[(3, 4)] * 3)]
    with PlainCalls() as names:
        ROWS[name](ops, *tensors)
    assert any("gather" in name for name in collectives(names))


def test_any_placements_give_the_values_of_whole_tensors(ops):
    run_python(ops, Path(__file__).with_name("sharded_checks.py"))


def test_shards_are_updated_in_one_call_without_copies(ops, mesh, dt):
    shards = random((3, 4), (2,), (3, 4), (2,))
    tensors = [dt.DTensor.from_local(shard.clone(), mesh, [dt.Shard(0)]) for shard in shards]
    with PlainCalls() as names:
        ops.descend(tensors[:2], tensors[2:], 1, 0.1)
    assert names == ["formulas::descend"]
    ops.descend(shards[:2], shards[2:], 1, 0.1)
    assert_close([tensor.to_local() for tensor in tensors], shards)
    ops.descend([], [], 1, 0.1)
    with pytest.raises(RuntimeError, match="needs lists of one length"):
        ops.descend(tensors[:2], tensors[2:3], 1, 0.1)


def test_second_derivatives_of_a_dtensor(ops, mesh, dt):
    def second(x, target):
        x.requires_grad_()
        (first,) = torch.autograd.grad(ops.root(ops.loss(x, target) - 1.3).sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)[0]

    shards = [*random((3, 4)), torch.tensor([1, 0, 3])]
    actual = second(*[dt.DTensor.from_local(shard.clone(), mesh, [dt.Shard(0)]) for shard in shards])
    assert_close(actual.to_local(), second(*shards))


def test_a_plain_tensor_beside_a_dtensor_is_refused(ops, mesh, dt):
    with pytest.raises(RuntimeError, match=r"got mixed torch.Tensor and DTensor"):
        ops.norm(dt.DTensor.from_local(torch.ones(3, 4), mesh, [dt.Shard(0)]), torch.ones(4))


def test_a_dtensor_broadcasts(ops, mesh, dt):
    shard, row = random((3, 4), (4,))
    gate, up = dt.DTensor.from_local(shard, mesh, [dt.Shard(0)]), dt.DTensor.from_local(row, mesh, [dt.Replicate()])
    result, _, gradient = with_gradients(lambda ops, *pair: (ops.swiglu(*pair),), ops, [gate, up])
    assert (result.placements, gradient.placements) == ((dt.Shard(0),), (dt.Partial(),))
    assert_close(result.to_local(), ops.swiglu(shard, row))
    assert_close(ops.swiglu(gate, torch.tensor(2.0)).to_local(), ops.swiglu(shard, torch.tensor(2.0)))


@pytest.mark.parametrize("name", ["two tensors", "two results", "a keyword tensor"])
def test_a_partial_dtensor_is_reduced_first(ops, mesh, dt, name):
    placements = dt.Replicate(), dt.Partial(), dt.Replicate()
    tensors = [dt.DTensor.from_local(torch.ones(4, 4), mesh, [placement]) for placement in placements]
    with PlainCalls() as names:
        CALLS[name](ops, *tensors)
    assert any("reduce" in name for name in collectives(names))


def test_a_dtensor_is_written_to_unless_it_is_partial(ops, mesh, dt):
    shards = random(*[(3, 4)] * 3)
    p, g, v = [dt.DTensor.from_local(shard.clone(), mesh, [dt.Shard(1)]) for shard in shards]
    ops.adam(p, g, v, 0.9, 2, out=(p, v))
    expected = ops.adam(*shards, 0.9, 2)
    assert_close((p.to_local(), v.to_local()), tuple(expected))
    assert ops.swiglu_(p, g) is p
    assert ops.swiglu(p, g, out=v) is v
    assert_close(v.to_local(), ops.swiglu(ops.swiglu(expected.p, shards[1]), shards[1]))
    partial = dt.DTensor.from_local(torch.ones(3, 8), mesh, [dt.Partial()])
    with pytest.raises(RuntimeError, match=r"P\(sum\)|placement"):
        ops.swiglu_(partial, g)


def test_importing_is_light_and_dtensor_may_come_later(ops):
    script = """
import sys, torch, formulas
assert not {"torch.distributed.tensor", "torch._dynamo", "torch._inductor"} & set(sys.modules)
from torch.distributed.tensor import DTensor, Shard, init_device_mesh
from torch.testing._internal.distributed.fake_pg import FakeStore
torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
x = DTensor.from_local(torch.ones(2), init_device_mesh("cpu", (2,)), [Shard(0)])
assert formulas.swiglu(x, x).placements == (Shard(0),)
print("done")
"""
    run_python(ops, "-c", script)


# Jagged tensors


OFFSETS = torch.tensor([0, 2, 2, 5])


def jagged(values, offsets=OFFSETS):
    return torch.nested.nested_tensor_from_jagged(values, offsets)


@for_each_call
def test_jagged_tensors(ops, call):
    values = random(*[(5, 4)] * 3)
    actual = with_gradients(call, ops, [jagged(value.clone()).detach() for value in values])
    assert all(tensor.offsets() is OFFSETS for tensor in actual)
    assert_close([tensor.values() for tensor in actual], with_gradients(call, ops, values))


@pytest.mark.parametrize("shape", [(), (4,), (1, 1, 4), (3, 1, 4)])
def test_a_dense_tensor_broadcasts_with_a_jagged_one(ops, shape):
    values, dense = random((5, 4), shape)
    rows = dense[[0, 0, 2, 2, 2], 0] if shape[:1] == (3,) else dense.reshape(-1)
    with PlainCalls() as names:
        result = ops.swiglu(dense, jagged(values))
    assert_close(result.values(), ops.swiglu(rows, values))
    assert "formulas::swiglu" in names


@pytest.mark.parametrize("shape", [(4,), (1, 1, 4), (3, 1, 4)])
@pytest.mark.parametrize("name", ["swiglu", "norm", "share"])
def test_the_gradient_of_a_dense_tensor_beside_a_jagged_one(ops, name, shape):
    (values, dense), function = random((5, 4), shape), getattr(ops, name)
    dense.requires_grad_()
    rows = dense[[0, 0, 2, 2, 2], 0] if shape[0] == 3 else dense.reshape(-1)
    actual = torch.autograd.grad(function(jagged(values), dense).values().square().sum(), dense)
    assert_close(actual, torch.autograd.grad(function(values, rows).square().sum(), dense))


@pytest.mark.parametrize("shape", [(4,), (1, 1, 4), (3, 1, 4)])
def test_a_result_that_reads_no_jagged_tensor_is_dense(ops, shape):
    values, weight = random((5, 4), shape)

    def on_values(ops, values, weight):
        rows = weight[[0, 0, 2, 2, 2], 0] if shape[0] == 3 else weight.view(-1)
        return *ops.parts(values, rows)[:2], weight * weight

    actual = with_gradients(lambda ops, *pair: ops.parts(*pair), ops, [jagged(values).detach(), weight])
    assert [tensor.is_nested for tensor in actual] == [True, True, False, True, False]
    expected = with_gradients(on_values, ops, [values, weight])
    assert_close([tensor.values() if tensor.is_nested else tensor for tensor in actual], expected)


def test_a_jagged_tensor_keeps_its_rank(ops):
    (values,) = random((5, 4))
    assert_close(ops.ranked(jagged(values), jagged(values), 0.5).values(), values * 3)


def test_heads_may_come_before_the_ragged_dimension(ops):
    values, weight = random((5, 2, 4), (3, 2, 1, 4))
    result = ops.norm(jagged(values).transpose(1, 2), weight)
    assert_close(result.transpose(1, 2).values(), ops.norm(values, weight[[0, 0, 2, 2, 2], :, 0]))


@pytest.mark.parametrize("name", ["rows", "an untaken branch in a row", "a width and an optional", "an update"])
def test_each_sequence_is_a_row_if_the_last_dimension_is_ragged(ops, name):
    def by_sequence(ops, *values):
        calls = [ROWS[name](ops, *rows) for rows in zip(*[value.split([2, 0, 3]) for value in values], strict=True)]
        return [torch.hstack(results) for results in zip(*calls, strict=True)]

    values = random(5, 5, 5)
    actual = with_gradients(ROWS[name], ops, [jagged(value.clone()).detach() for value in values])
    expected = with_gradients(by_sequence, ops, values)
    assert_close([tensor.values() if tensor.is_nested else tensor for tensor in actual], expected)


def test_jagged_tensors_are_written_to(ops):
    values = random(*[(5, 4)] * 3)
    p, g, v = [jagged(value.clone()) for value in values]
    ops.adam(p, g, v, 0.9, 2, out=(p, v))
    expected = ops.adam(*values, 0.9, 2)
    assert ops.swiglu_(p, g) is p
    assert_close((p.values(), v.values()), (ops.swiglu(expected.p, values[1]), expected.v))


def test_jagged_tensors_that_do_not_fit_are_refused(ops):
    x = jagged(torch.ones(5, 4))
    with pytest.raises(RuntimeError, match="cannot broadcast jagged shapes"):
        ops.swiglu(x, jagged(torch.ones(5, 4), torch.tensor([0, 1, 2, 5])))
    with pytest.raises(RuntimeError, match="formulas::swiglu cannot broadcast jagged shapes"):
        ops.swiglu(x, torch.ones(5, 4))
    for out in torch.ones(4), jagged(torch.ones(5, 1)):
        with pytest.raises(RuntimeError, match="needs `out` to be a jagged tensor of the result's shape"):
            ops.swiglu(x, x, out=out)


# Other subclasses


class Wrapper(torch.Tensor):
    """Passes every operator on to the tensor that it holds."""

    @staticmethod
    def __new__(cls, inner):
        wrapper = torch.Tensor._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype)
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        args, kwargs = tree_map_only(cls, lambda wrapper: wrapper.inner, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, cls, operator(*args, **kwargs))


class Declining(Wrapper):
    """Knows only the operators of ATen that are not composites."""

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        if operator.namespace != "aten" or operator._can_decompose():
            return cls.refuse(operator)
        return super().__torch_dispatch__(operator, types, args, kwargs)

    @staticmethod
    def refuse(operator):
        return NotImplemented


class Raising(Declining):
    @staticmethod
    def refuse(operator):
        raise NotImplementedError(operator)


@for_each_call
@pytest.mark.parametrize("subclass", [Wrapper, Declining, Raising])
def test_a_subclass_gets_the_operator_or_else_its_steps(ops, call, subclass):
    inners = random(*[(3, 4)] * 3)
    with PlainCalls() as names:
        actual = with_gradients(call, ops, [subclass(inner.clone()) for inner in inners])
    assert {type(tensor) for tensor in actual} == {subclass}
    assert_close([tensor.inner for tensor in actual], with_gradients(call, ops, inners))
    assert any(name.startswith("formulas::") for name in names) == (subclass is Wrapper)


def test_a_subclass_that_gets_the_steps_is_written_to(ops):
    gate, up = random(4, 4)
    target, out = Raising(gate.clone()), Raising(torch.empty(4))
    ops.swiglu(target, Raising(up), out=out)
    ops.swiglu_(target, Raising(up))
    assert_close([target.inner, out.inner], [ops.swiglu(gate, up)] * 2)


def test_a_rule_that_the_user_registers_wins(ops):
    x = Raising(torch.ones(2))
    with torch.library._scoped_library("formulas", "FRAGMENT") as library:
        torch.library.register_torch_dispatch("formulas::swiglu", Raising, lambda *_: torch.zeros(2), lib=library)
        assert ops.swiglu(x, x).tolist() == [0, 0]
    assert type(ops.swiglu(x, x)) is Raising


# Devices, tracing and autocast


def test_a_device_without_a_fused_loop_runs_the_steps(ops):
    run_python(ops, Path(__file__).with_name("device_checks.py"))


def namespaces(graph):
    return {node.target.namespace for node in graph.nodes if hasattr(node.target, "namespace")}


@for_each_call
def test_export_decomposes_only_on_request(ops, call):
    class Module(torch.nn.Module):
        def forward(self, a, b, c):
            return call(ops, a, b, c)

    shapes = [{0: torch.export.Dim("rows"), 1: torch.export.Dim("columns")}] * 3
    program = torch.export.export(Module(), tuple(random(*[(3, 4)] * 3)), dynamic_shapes=shapes)
    assert "formulas" in namespaces(program.graph)
    assert "formulas" in namespaces(program.run_decompositions().graph)
    table = torch.export.default_decompositions()
    table.update(ops.formula_decompositions())
    decomposed = program.run_decompositions(table)
    assert namespaces(decomposed.graph) == {"aten"}
    tensors, module = random(*[(7, 6)] * 3), decomposed.module()
    assert_close(with_gradients(lambda _, *inputs: module(*inputs), ops, tensors), with_gradients(call, ops, tensors))


@pytest.mark.parametrize("kind", ["plain", "dtensor", "jagged"])
@pytest.mark.parametrize(("name", "operator"), [("two results", "adam"), ("rows", "norm")])
def test_compile_keeps_the_fused_kernels(ops, mesh, dt, kind, name, operator):
    from torch._dynamo.backends.common import aot_autograd

    wrap, unwrap = {
        "plain": (torch.clone, torch.clone),
        "dtensor": (lambda shard: dt.DTensor.from_local(shard, mesh, [dt.Shard(0)]), dt.DTensor.to_local),
        "jagged": (lambda values: jagged(values).detach(), lambda tensor: tensor.values()),
    }[kind]
    targets = []

    def record(module, inputs):
        targets.extend(str(node.target) for node in module.graph.nodes)
        return torch._functorch.aot_autograd.make_boxed_func(module)

    call, tensors = CALLS[name], random(*[(5, 4)] * 3)
    compiled = torch.compile(call, backend=aot_autograd(fw_compiler=record), fullgraph=True)
    actual = with_gradients(compiled, ops, [wrap(tensor.clone()) for tensor in tensors])
    assert_close(list(map(unwrap, actual)), with_gradients(call, ops, tensors))
    assert {f"formulas.{operator}.default", f"formulas._{operator}_backward.default"} <= set(targets)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script.*deprecated")
def test_torchscript_calls_the_functions(ops):
    def call(a, b, c):
        step = ops.adam(a, b, c, 0.9, step=2)
        copies = [a.clone()]
        ops.descend(copies, [ops.share(ops.norm(b, c))], 2, 0.1)
        return ops.swiglu_(step.p, b), ops.huber(a, step.v, c, delta=0.25), torch.ops.formulas.swiglu(copies[0], b)

    scripted, tensors = torch.jit.script(call), random(4, 4, 4)
    actual = with_gradients(lambda _, *inputs: scripted(*inputs), ops, tensors)
    assert_close(actual, with_gradients(lambda _, *inputs: call(*inputs), ops, tensors))


@pytest.mark.parametrize("dtypes", [(torch.float32,) * 2, (torch.bfloat16,) * 2, (torch.bfloat16, torch.float32)])
def test_autocast_changes_nothing(ops, dtypes):
    tensors = [tensor.to(dtype) for tensor, dtype in zip(random(4, 4), dtypes, strict=True)]

    def call(ops, gate, up):
        return ops.swiglu(gate, up), ops.norm(gate, up), ops.loss(gate[None], torch.tensor([1]))

    with torch.autocast("cpu", torch.bfloat16):
        actual = with_gradients(call, ops, tensors)
    assert actual[0].dtype == torch.promote_types(*dtypes)
    assert_close(actual, with_gradients(call, ops, tensors), rtol=0, atol=0)
