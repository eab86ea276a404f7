"""What only the emulator can show about the runtime, and that it finds faults. test_cuda.py runs these."""

import ctypes
import json
import os
import threading
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from tests.formulas.gpu.cases import CASES
from tests.support.rows import gradients, results_of


def replacing(old, new):
    """Returns a function that changes the text of a program's headers."""

    def sabotage(program):
        assert any(old in text for text in program.headers.values())
        return program._replace(headers={name: text.replace(old, new) for name, text in program.headers.items()})

    return sabotage


def test_new_sizes_and_numbers_compile_nothing(ops, gpu):
    def step(size, beta, count):
        p, m, v, y = torch.rand(4, size)
        ops.adamw(p=p.clone(), m=m.clone(), v=v.clone(), y=y.clone(), k=beta, n=count, flag=False)

    step(4096, 0.9, 1)
    compiled = len(gpu.programs)
    step(8000, 0.8, 2)
    assert len(gpu.programs) == compiled


def test_a_cpu_scalar_is_passed_by_value(ops, gpu, monkeypatch):
    monkeypatch.setattr(gpu, "device_of", lambda tensor: 0 if tensor.dim() else -1)
    x, w, operators = torch.randn(5, 8), torch.randn(8), len(gpu.operators_run)
    for scale in (torch.tensor(1.5, dtype=torch.float64), torch.tensor(-3)):
        assert_close(ops.scaled(x=x, w=w, scale=scale), x * w + scale)
    assert "Mode::Given" in gpu.programs[-1].specialization
    assert len(gpu.operators_run) == operators


@pytest.mark.parametrize(("other", "name"), [(-1, "cpu"), (1, "cuda:1")])
def test_tensors_on_two_devices_are_an_error(ops, gpu, monkeypatch, other, name):
    monkeypatch.setattr(gpu, "device_of", lambda tensor: other if tensor.dim() == 1 else 0)
    with pytest.raises(RuntimeError, match=f"on_gpu::scaled expected all tensors .* same device.*{name}"):
        ops.scaled(x=torch.randn(5, 8), w=torch.randn(8), scale=torch.randn(()))


def test_each_device_and_thread_gets_its_context_and_stream(ops, gpu, monkeypatch):
    x, results = torch.randn(5, 8), []
    for device, target in enumerate(["sm_80", "sm_90", "compute_90"]):
        monkeypatch.setattr(gpu, "device_of", lambda tensor, device=device: device)
        thread = threading.Thread(target=lambda: results.append(ops.method_exp(x)))
        thread.start()
        thread.join()
        assert_close(results.pop(), x.exp())
        assert (gpu.read("context", ctypes.c_void_p), gpu.read("stream", ctypes.c_void_p)) == (device + 1, device + 100)
        assert f"--gpu-architecture={target}" in gpu.programs[-1].options


def test_a_weights_gradient_has_a_small_workspace(ops, gpu):
    x, w = torch.randn(512, 64).requires_grad_(), torch.randn(64).requires_grad_()
    result = ops.llama_rms_norm(x=x, w=w, k=1e-6)
    gpu.allocations.clear()
    torch.autograd.grad(result, (x, w), torch.ones_like(result))
    assert sorted(gpu.allocations) == [w.nbytes, x.nbytes // 16, x.nbytes]


@pytest.mark.parametrize("index", [8, -2])
def test_a_bad_index_is_a_device_assertion(ops, index):
    with pytest.raises(RuntimeError, match="device-side assert"):
        ops.capped_cross_entropy(x=torch.randn(2, 8), target=torch.tensor([0, index]), cap=None)


def test_the_compilers_errors_are_shown(ops, gpu, monkeypatch):
    monkeypatch.setattr(gpu, "sabotage", replacing("struct Turn", "struct no_such_turn"))
    with pytest.raises(RuntimeError, match=r"(?s)NVRTC cannot compile schemac_method_sin:.*Turn"):
        ops.method_sin(torch.randn(8))
    monkeypatch.undo()
    assert_close(ops.method_sin(torch.ones(8)), torch.ones(8).sin())


@pytest.mark.parametrize(
    ("name", "barrier"),
    [("row_sum", "__syncthreads();\n    value ="), ("row_var", "__syncthreads();  // the next reduction")],
)
def test_the_emulator_finds_a_missing_barrier(ops, gpu, monkeypatch, name, barrier):
    monkeypatch.setattr(gpu, "sabotage", replacing(barrier, barrier.removeprefix("__syncthreads();")))
    arguments = {"x": torch.randn(3, 1024)}
    actual = results_of(getattr(ops, name), CASES[name], arguments)
    assert not torch.allclose(actual[0], CASES[name].eager(arguments)[0], rtol=1e-3, atol=1e-3)


def test_the_emulator_finds_a_barrier_that_some_threads_skip(ops, gpu, monkeypatch):
    monkeypatch.setattr(gpu, "sabotage", replacing("__syncthreads();", "if (threadIdx.x) __syncthreads();"))
    with pytest.raises(RuntimeError, match="wait for others in vain"):
        ops.row_amin(torch.randn(3, 1024))


def test_record_the_kernels_of_a_model(ops, gpu, monkeypatch):
    """Saves what the runtime gives NVRTC for a model's sizes, which test_cuda.py then gives the real one."""
    monkeypatch.setattr(gpu, "device_of", lambda tensor: 1)
    monkeypatch.setattr(gpu, "runs_kernels", False)
    start = len(gpu.programs)
    widths = {"llama_rms_norm": 4096, "softmax_of": 512, "capped_cross_entropy": 32_000, "rotary": 128}
    widths |= {"int8_per_token": 4096, "float8_per_token": 4096, "adamw": 4096, "layer_norm_of": 8192}
    for dtype in (torch.float32, torch.bfloat16):
        for name, width in widths.items():
            shapes = {"w": (width,), "bias": (width,), "cos": (64, width // 2), "sin": (64, width // 2)}
            arguments = CASES[name].inputs(dtype) | ({"target": torch.zeros(64).long()} if "entropy" in name else {})
            floats = [key for key, value in arguments.items() if torch.is_tensor(value) and value.is_floating_point()]
            arguments |= {key: torch.zeros(shapes.get(key, (64, width)), dtype=dtype) for key in floats}
            leaves = [arguments[key].requires_grad_(name != "adamw") for key in floats]
            results = results_of(getattr(ops, name), CASES[name], arguments)
            gradients(results, leaves)
    Path(os.environ["SCHEMAC_TEST_GPU_BUILD"], "programs.json").write_text(json.dumps(gpu.programs[start:]))
    assert len(gpu.programs) - start >= 26


def test_at_last_a_read_out_of_bounds(ops, gpu, monkeypatch):
    """AddressSanitizer reports this, and test_cuda.py looks for that report."""
    monkeypatch.setattr(gpu, "sabotage", replacing("turn.has(lane) ? first[", "true ? first["))
    assert_close(ops.method_cos(torch.zeros(7)), torch.ones(7))
