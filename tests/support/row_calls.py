"""Draws calls of the formulas of `row_formulas`, and compares each with the same text in eager PyTorch."""

import contextlib
import math
import random

import torch
from hypothesis import HealthCheck, Phase, given, seed, settings

from schemac.testing import row_formulas
from tests.formulas.language_cases import Case
from tests.support.rows import unfused

WIDTHS = [0, 1, 2, 3, 6, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 130, 1023, 1024, 1025, 2047, 2048, 2049, 9001]
ROWS = [
    (),
    (1,),
    (2,),
    (5,),
    (17,),
    (300,),
    (1100,),
    (0,),
    (3, 4),
    (2, 1),
    (1, 3),
    (2, 0),
    (3, 270),
    (2, 3, 5),
    (4, 1, 2),
]
FLOATS = [torch.float64, torch.float32, torch.bfloat16, torch.float16]
TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 2e-2}
MOST_ELEMENTS = 80_000


def drawn_cases(count, number):
    """Returns `count` different formulas for the seed `number`, without the small ones that Hypothesis starts with."""
    drawn = {}

    @seed(number)
    @settings(max_examples=8 * count, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(row_formulas())
    def collect(formula):
        drawn[Case(*formula)] = None

    collect()
    return random.Random(number).sample(list(drawn), count)


def laid_out(tensor, choose):
    """Returns a tensor of the same shape that is transposed, strided, offset, expanded or as it was."""
    if tensor.dim() == 0:
        return tensor
    dim = choose.randrange(tensor.dim())
    match choose.choice(["same", "same", "same", "transposed", "strided", "offset", "expanded"]):
        case "transposed":
            order = choose.sample(range(tensor.dim()), tensor.dim())
            return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)
        case "strided":
            return torch.stack((tensor, tensor), dim + 1).select(dim + 1, 1)
        case "offset":
            return torch.cat((tensor, tensor), dim).narrow(dim, tensor.shape[dim] // 2, tensor.shape[dim]).copy_(tensor)
        case "expanded":
            return (tensor.narrow(dim, 0, 1) if tensor.numel() else tensor.new_zeros(())).expand(tensor.shape)
    return tensor


def broadcast_shape(shape, choose):
    """Returns a shape that broadcasts to `shape`."""
    shape = [1 if choose.random() < 0.3 else size for size in shape]
    return tuple(shape[choose.choice([0, choose.randint(0, len(shape))]) :])


def draw_arguments(case, choose):
    width = choose.choice(WIDTHS)
    rows = choose.choice([rows for rows in ROWS if math.prod(rows) * width <= MOST_ELEMENTS])
    full = (*rows, width)
    shapes = {"x": full, "y": full, "mask": full, "weight": (width,), "bias": (width,), "scale": rows, "index": rows}
    odds = choose.choice([0, 0.3, 0.7])
    for name in ("x", "y", "mask", "weight", "bias", "scale"):
        shapes[name] = (
            broadcast_shape(rows if name == "scale" else full, choose) if choose.random() < odds else shapes[name]
        )
    dtypes = choose.choice([[torch.float64], [torch.float32], [choose.choice(FLOATS)], FLOATS[1:], FLOATS])
    values = {name: torch.randn(shape).to(choose.choice(dtypes)) for name, shape in shapes.items()}
    values["mask"] = values["mask"] > 0
    values["index"] = torch.randint(choose.choice([1, max(width // 2, 1), max(width, 1)]), rows)
    values = {name: laid_out(tensor, choose) for name, tensor in values.items()}
    values |= {"k": choose.choice([0.75, -2.0]), "flag": choose.random() < 0.5}
    values |= choose.choice([{}, {"bias": None}])
    return {argument.name: values[argument.name] for argument in case.arguments}


def is_floating(value):
    return torch.is_tensor(value) and value.is_floating_point()


def outcome(function, arguments, grads, wanted):
    """Returns the results, and then the gradients of the `wanted` arguments. A result whose grad is None is unused."""
    arguments = arguments | {name: arguments[name].detach().requires_grad_() for name in wanted}
    results = function(arguments)
    used = [(result, grad) for result, grad in zip(results, grads, strict=True) if grad is not None]
    used = [(result, grad.to(result.dtype)) for result, grad in used if result.requires_grad]
    leaves = [arguments[name] for name in wanted]
    if not used:
        return [*results, *map(torch.zeros_like, leaves)]
    outputs, grads = zip(*used, strict=True)
    return [*results, *torch.autograd.grad(outputs, leaves, grads, materialize_grads=True)]


def converted(arguments, dtype):
    return {name: value.to(dtype) if is_floating(value) else value for name, value in arguments.items()}


def assert_near(actual, exact, rough, tolerance, label):
    """`rough` was computed in float32. Its own error, where the formula cancels or jumps, is allowed several times."""
    exact = exact.double().where(exact.to(actual.dtype).isfinite(), exact.to(actual.dtype))
    known = exact.isfinite()
    if known.any():
        size, error = exact[known].abs().max(), (rough - exact)[known].abs().max()
        allowed = tolerance * (1 + size) + (0 if tolerance < 1e-8 else 8 * error.nan_to_num(math.inf))
        torch.testing.assert_close(
            actual.double()[known], exact[known].double(), rtol=0, atol=allowed.item(), msg=label
        )
    if "result" in label(""):  # a gradient may be finite where eager's is not, by the rule for `where`
        torch.testing.assert_close(actual.double()[~known], exact[~known].double(), equal_nan=True, msg=label)


def is_known_limit(message):
    """Only eager takes fewer indices than rows, joins shape [0] with any, or takes `x[..., :1]` of no columns."""
    needs_columns = "must have size 1, not 0" in message or "an index is out of range for the last" in message
    return "one index for each row" in message or needs_columns or ("the same rows" in message and "[]" in message)


def check_call(operator, case, number):
    """Makes the call of the seed `number`. Returns whether eager PyTorch accepts it.

    Every fourth runs unfused, as on a device without a kernel.
    """
    choose = random.Random(number)
    torch.manual_seed(number)
    arguments = draw_arguments(case, choose)
    try:
        like = case.eager(arguments)
    except (RuntimeError, IndexError):
        return False
    grads = [laid_out(torch.randn(result.shape).to(result.dtype), choose) for result in like]
    grads = [grad if len(grads) == 1 or choose.random() < 0.75 else None for grad in grads]
    wanted = [name for name, value in arguments.items() if is_floating(value) and choose.random() < 0.75]
    described = {
        name: (value.dtype, tuple(value.shape), value.stride()) if torch.is_tensor(value) else value
        for name, value in arguments.items()
    }
    context = f"{case.text}\nseed {number}, {described}, used {[grad is not None for grad in grads]}, wanted {wanted}"

    def call(given):
        results = operator(**given)
        return list(results) if isinstance(results, tuple) else [results]

    try:
        with unfused() if number % 4 == 3 else contextlib.nullcontext():
            actual = outcome(call, arguments, grads, wanted)
    except RuntimeError as error:
        if is_known_limit(str(error)):
            return False
        raise AssertionError(f"{error}\n{context}") from error
    like += [arguments[name] for name in wanted]
    assert [(got.dtype, got.shape) for got in actual] == [(got.dtype, got.shape) for got in like], context
    exact, rough = (outcome(case.eager, converted(arguments, dtype), grads, wanted) for dtype in FLOATS[:2])
    dtypes = {value.dtype for value in arguments.values() if is_floating(value)}
    least = TOLERANCES[torch.float64 if dtypes == {torch.float64} and "float()" not in case.text else torch.float32]
    labels = [*(f"result {place}" for place in range(len(grads))), *(f"gradient of {name}" for name in wanted)]
    is_finite = all(result.isfinite().all() for result in exact[: len(grads)])  # or else its gradients mean nothing
    for label, got, *references in zip(
        labels if is_finite else labels[: len(grads)], actual, exact, rough, strict=False
    ):
        terms = max(result.numel() for result in like) / max(got.numel(), 1)  # that may cancel in each element
        tolerance = max(least, TOLERANCES[got.dtype]) + least * math.sqrt(terms) / 16
        try:
            assert_near(got, *references, tolerance, lambda message, label=label: f"{label}: {message}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{context}") from None
    return True
