import sys

import pytest
import torch

torch.ops.load_library(sys.argv[1])
torch.manual_seed(0)
x, low, escaped = torch.randn(4, 3), torch.randn(4, 3), []
for function in (
    lambda x, low: x.clamp(min=low),
    lambda x, low: tuple(x.sort(0, True)),
    lambda x, low: x.unbind(0),
    lambda x, low: x.clone().neg_(),
    lambda x, low: torch._assert_async(x[0]) or x,
):
    before = torch.ops.rules.calls()
    found = torch.vmap(function, in_dims=1)(x, low)
    assert torch.ops.rules.calls() > before
    unbatched = [function(*columns) for columns in zip(x.t(), low.t(), strict=True)]
    expected = (
        tuple(map(torch.stack, zip(*unbatched, strict=True))) if isinstance(found, tuple) else torch.stack(unbatched)
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=0)

# At the inner level nothing is batched, so the rule runs once, for the outer one.
before = torch.ops.rules.calls()
nested = torch.vmap(lambda row: torch.vmap(lambda other: row.sort(0)[0] + other)(low))(x)
assert torch.ops.rules.calls() == before + 1
assert torch.equal(nested, x.sort(1)[0][:, None] + low)

torch.vmap(lambda row: escaped.append(row) or row)(x)
with pytest.raises(RuntimeError, match=r"escaped.*gen_vmap_inplace_plumbing"):
    escaped[0].neg_()
print("passed")
