"""Loads two versions of one library in turn, in the working folder. test_replacing.py runs this."""

from pathlib import Path

import pytest
import torch
from torch.distributed.tensor import DTensor, Shard, init_device_mesh
from torch.testing._internal.distributed.fake_pg import FakeStore

import schemac

EXTRAS = Path("extras.py").absolute()
TEMPLATE = f"""
library: edited
python: [{EXTRAS}]
operators:
  - {{func: "same(Tensor x) -> Tensor", elementwise: FACTOR * x * x, dtypes: Float}}
  - {{func: "changed(ARGUMENTS) -> Tensor", elementwise: detach(FORMULA), dtypes: Float}}
  - {{func: "NAME(Tensor x) -> Tensor", manual_kernel_registration: True}}
"""
KERNELS = """
import torch
name = "added" if hasattr(torch.ops.edited, "added") else "old"
torch.library.impl(f"edited::{name}", "CPU", lambda x: x + 1)
torch.library.register_fake(f"edited::{name}", lambda x: torch.empty_like(x))
"""


def version(**words):
    text = TEMPLATE
    for word, value in words.items():
        text = text.replace(word, value)
    return text


FIRST = version(FACTOR="2", ARGUMENTS="Tensor x", FORMULA="x + 10", NAME="old")
SECOND = version(FACTOR="3", ARGUMENTS="Tensor x, float k=5", FORMULA="x + k", NAME="added")
x = torch.tensor([1.0], requires_grad=True)


def gradient(result):
    return torch.autograd.grad(result, x)[0].item()


EXTRAS.write_text(KERNELS)
module = schemac.loads(FIRST, quiet=True)
ops = torch.ops.edited
held = {"same": ops.same.default, "changed": ops.changed.default, "old": ops.old.default, "packet": ops.changed}
old_function = module.changed
compiled = torch.compile(lambda x: module.same(x) + 1, backend="aot_eager", fullgraph=True)
scripted = torch.jit.trace(lambda x: ops.same(x), x)
recorded, recorded_by_compiled = module.same(x), compiled(x)
assert [float(result.detach()) for result in (recorded, recorded_by_compiled, module.changed(x), ops.old(x))] == [
    2,
    3,
    11,
    2,
]

torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
sharded = DTensor.from_local(x.detach(), init_device_mesh("cpu", (2,)), [Shard(0)])
assert [call(sharded).to_local().item() for call in (module.same, module.changed)] == [2, 11]

# Every way to an operator reaches the new code, changed schemas included.
assert schemac.loads(SECOND, quiet=True) is module
assert [call(x).item() for call in (module.same, ops.same, held["same"], scripted)] == [3] * 4
assert [call(sharded).to_local().item() for call in (module.same, module.changed)] == [3, 6]
assert module.formula_decompositions()[held["changed"]](x, 7).item() == 8
assert [call(x).item() for call in (module.changed, ops.changed, held["changed"], held["packet"])] == [6] * 4
assert (compiled(x).item(), gradient(compiled(x)), gradient(module.same(x)), module.added(x).item()) == (4, 6, 6, 2)
assert torch.compiler.config.cache_key_tag.count("edited:") == 1
with pytest.raises(TypeError, match="takes 2 arguments"):
    old_function(x)
with pytest.raises(RuntimeError, match="edited::old was removed"):
    held["old"](x)
assert not hasattr(ops, "old")
assert not hasattr(module, "old")

# A graph from before runs its own backward. A compiled one cannot, and says so.
assert gradient(recorded) == 4
with pytest.raises(RuntimeError, match="before a library was loaded again"):
    gradient(recorded_by_compiled)

# A load that fails leaves the last build working.
with pytest.raises(schemac.CompileError, match="nonesuch"):
    schemac.loads(SECOND.replace("x + k", "nonesuch(x)"))
EXTRAS.write_text(KERNELS + "raise ZeroDivisionError")
with pytest.raises(ZeroDivisionError):
    schemac.loads(FIRST, quiet=True)
EXTRAS.write_text(KERNELS)
assert [call(x).item() for call in (module.same, module.changed, module.added, held["changed"])] == [3, 6, 2, 6]

# So does one that PyTorch refuses, here because another library has taken one of its names.
with torch.library._scoped_library("edited", "FRAGMENT") as other:
    other.define("old(Tensor x) -> Tensor")
    with pytest.raises(schemac.CompileError, match="load-failed") as refusal:
        schemac.loads(FIRST, quiet=True)
    print(refusal.value)
    assert [call(x).item() for call in (module.same, module.changed, module.added)] == [3, 6, 2]

# An earlier build can come back.
schemac.loads(FIRST, quiet=True)
assert [call(x).item() for call in (module.same, held["changed"], module.old, compiled)] == [2, 11, 2, 3]

assert held["old"](x).item() == 2  # it was removed, and has come back
assert ops.old.default is held["old"]

# TorchScript keeps a pointer to an operator, so that one's schema must stay.
scripted = torch.jit.trace(lambda x: ops.changed(x), x)
with pytest.raises(schemac.CompileError, match=r"edited::changed.*TorchScript.*already-loaded") as refusal:
    schemac.loads(SECOND, quiet=True)
print(refusal.value)
assert scripted(x).item() == 11
print("done")
