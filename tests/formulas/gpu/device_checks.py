"""What only a real GPU can show. test_cuda.py runs these if there is one."""

import torch
from torch.testing import assert_close

from tests.formulas.gpu.cases import CASES


def results_and_gradients(function, x, w):
    result = function(x=x, w=w, k=1e-6)
    return [result, *torch.autograd.grad(result, (x, w), torch.ones_like(result))]


def eager(**arguments):
    return CASES["llama_rms_norm"].eager(arguments)[0]


def test_a_call_is_one_kernel(ops):
    x = torch.randn(64, 512, device="cuda")
    ops.softmax_of(x)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        result = ops.softmax_of(x)
    assert {event.name for event in profile.events() if event.name.startswith("aten::")} == {"aten::empty_strided"}
    assert_close(result, x.softmax(-1))


def test_a_graph_captures_forward_and_backward(ops):
    x, w = (torch.randn(shape, device="cuda", requires_grad=True) for shape in [(64, 512), (512,)])
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        results_and_gradients(ops.llama_rms_norm, x, w)
    with torch.cuda.graph(graph, stream=stream):
        captured = results_and_gradients(ops.llama_rms_norm, x, w)
    x.detach().normal_()
    graph.replay()
    assert_close(captured, results_and_gradients(eager, x, w), rtol=1e-4, atol=1e-4)


def test_a_cpu_scalar_gets_its_gradient_on_the_cpu(ops):
    x, scale = torch.randn(5, 8, device="cuda"), torch.tensor(1.5, requires_grad=True)
    result = ops.scaled(x=x, w=x, scale=scale)
    assert_close(result, x * x + scale)
    assert_close(torch.autograd.grad(result.sum(), scale)[0], torch.tensor(40.0))
