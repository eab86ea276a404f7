"""Sends a library's calls on CPU tensors through its CUDA kernels, on an emulated GPU or a real one."""

import ctypes
import functools
import hashlib
import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from harness import toolchain

HERE = Path(__file__).parent
_STRINGS = ctypes.POINTER(ctypes.c_char_p)
_COMPILE = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.c_int, _STRINGS, _STRINGS, ctypes.c_int, _STRINGS, ctypes.c_void_p
)
_SANITIZERS = [
    "-fsanitize-recover=address",
    *("-fsanitize=address,alignment,signed-integer-overflow", "-fsanitize-undefined-trap-on-error"),
    *("--param=asan-stack=0", "--param=asan-globals=0", "--param=asan-instrumentation-with-call-threshold=0"),
]


class Program(NamedTuple):
    """What the runtime has given to NVRTC."""

    source: str
    headers: dict[str, str]
    options: list[str]

    @property
    def specialization(self):
        return self.headers["schemac/cuda/specialization.h"]

    @property
    def kernels(self):
        summing = re.findall(r"SCHEMAC_SUM_KERNEL\((\w+)", self.specialization)
        return [re.search(r"^schemac_\w+", self.source, re.M)[0], *summing]


def tensors_in(values):
    return [value for value in tree_leaves(values) if torch.is_tensor(value)]


class Redirected:
    """Replaces the CPU kernel of each operator of a namespace with `call`."""

    def __init__(self, namespace):
        # Backward skips the dispatcher unless a thread includes a key. This one is excluded too, so it does nothing.
        torch._C._dispatch_tls_set_dispatch_key_included(torch.DispatchKey.AutocastCPU, True)
        self._overrides = torch.library.Library(namespace, "IMPL", "CPU")
        for name in torch._C._dispatch_get_all_op_names():
            if name.startswith(f"{namespace}::") and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CUDA"):
                operator = torch._library.utils.lookup_op(name)
                kernel = functools.partial(operator._op_dk, torch.DispatchKey.CUDA)
                self._overrides.impl(operator, functools.partial(self.call, kernel))


class RealGpu(Redirected):
    """Copies whole storages to the GPU and back, so that strides, offsets and aliases stay as they are."""

    def call(self, kernel, /, *args, **kwargs):
        storages, originals = {}, {}

        def moved(tensor):
            storage = tensor.untyped_storage()
            if storage not in storages:
                storages[storage] = storage.cuda()
            twin = next((twin for twin, original in originals.items() if original is tensor), None)
            if twin is None:
                twin = torch.empty(0, dtype=tensor.dtype, device="cuda")
                twin.set_(storages[storage], tensor.storage_offset(), tensor.shape, tensor.stride())
                originals[twin] = tensor
            return twin

        args, kwargs = tree_map_only(torch.Tensor, moved, (args, kwargs))
        results = kernel(*args, **kwargs)
        for storage, copy in storages.items():
            storage.copy_(copy)
        return tree_map_only(torch.Tensor, lambda result: originals.get(result, result.cpu()), results)


class Emulator:
    """Loads the stand-ins in `folder`. With `nvrtc`, the real library's path, kernels are built and not run."""

    def __init__(self, folder, cache, nvrtc=None):
        self.programs, self.operators_run, self.allocations, self._cache = [], [], [], Path(cache)
        self.sabotage, self.runs_kernels = None, True
        self.device_of = lambda tensor: 0  # the GPU to which a call moves a tensor, or -1 for the CPU
        self._driver = ctypes.CDLL(folder / "libcuda.so.1", ctypes.RTLD_GLOBAL)
        compiler = ctypes.CDLL(nvrtc or folder / "libnvrtc.so.13")
        if not nvrtc:
            self._callback = _COMPILE(self._compile)
            ctypes.c_void_p.in_dll(compiler, "emulated_compile").value = ctypes.cast(
                self._callback, ctypes.c_void_p
            ).value
        self._move = ctypes.CDLL(folder / "device.so", ctypes.RTLD_GLOBAL).emulated_move
        self._move.argtypes = [ctypes.c_void_p, ctypes.c_int]
        self._fallback, self._aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL", "CUDA")
        self._fallback.fallback(self._on_host, "CUDA")
        self._aten.impl("copy_", functools.partial(self._on_host, torch.ops.aten.copy_.default))

    def redirect(self, namespace):
        self._redirected = type("Emulated", (Redirected,), {"call": self._call})(namespace)

    def read(self, name, kind=ctypes.c_int):
        """Returns one of the variables `emulated_*` of driver.cpp."""
        return kind.in_dll(self._driver, f"emulated_{name}").value

    def _call(self, kernel, /, *args, **kwargs):
        results = ()
        for tensor in tensors_in((args, kwargs)):
            self._move(tensor._cdata, self.device_of(tensor))
        try:
            return (results := kernel(*args, **kwargs))
        finally:
            for tensor in tensors_in((args, kwargs, results)):
                self._move(tensor._cdata, -1)

    def _on_host(self, operator, /, *args, **kwargs):
        """Runs one of ATen's operators for the emulated GPU. New memory holds NaNs."""
        moved = [(tensor, tensor.device.index) for tensor in tensors_in((args, kwargs)) if tensor.is_cuda]
        index = kwargs["device"].index if kwargs.get("device") else moved[0][1]
        for tensor, _ in moved:
            self._move(tensor._cdata, -1)
        results = ()
        try:
            results = operator(*args, **kwargs | ({"device": "cpu"} if kwargs.get("device") else {}))
            if operator.__name__.startswith("empty"):
                results.untyped_storage().fill_(0xFF)
                self.allocations.append(results.nbytes)
            else:
                self.operators_run.append(operator.__name__)
            return results
        finally:
            for tensor, device in [*[(tensor, index) for tensor in tensors_in(results)], *moved]:
                self._move(tensor._cdata, device)

    def _compile(self, source, header_count, headers, names, option_count, options, answer):
        named = {names[place].decode(): headers[place].decode() for place in range(header_count)}
        program = Program(source.decode(), named, [option.decode() for option in options[:option_count]])
        self.programs.append(program)
        program = self.sabotage(program) if self.sabotage else program
        has_failed, text = self._built(program) if self.runs_kernels else (0, f".entry {program.kernels[0]}")
        text = text.encode()[:60000] + b"\0"
        ctypes.memmove(answer, text, len(text))
        return has_failed

    def _built(self, program):
        """Compiles a program with g++. Returns 0 and the library's path, or 1 and the errors."""
        calls = [
            f'extern "C" void call_{name}(void** given) {{ emulated_call({name}, given); }}' for name in program.kernels
        ]
        files = program.headers | {"schemac/cuda/intrinsics.h": "", "builtins.h": (HERE / "builtins.h").read_text()}
        files["kernel.cpp"] = "\n".join(['#include "builtins.h"', program.source, *calls])
        folder = self._cache / hashlib.sha256(json.dumps([files, _SANITIZERS]).encode()).hexdigest()[:24]
        if not (folder / "kernel.so").exists():
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
            command = [
                toolchain.compiler()[0],
                "-std=c++17",
                "-shared",
                "-fPIC",
                "-nostdlib",
                "-pipe",
                "-fno-exceptions",
            ]
            command += ["-fno-gnu-unique", "-Wl,-Bsymbolic", "-ffp-contract=off", *_SANITIZERS, "-I.", "kernel.cpp"]
            done = subprocess.run([*command, "-o", "kernel.so"], cwd=folder, capture_output=True, text=True)
            if done.returncode:
                return 1, done.stderr
        return 0, str(folder / "kernel.so")
