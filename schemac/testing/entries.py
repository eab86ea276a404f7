"""Hypothesis strategies for the YAML text of valid libraries."""

from typing import Any

import yaml
from hypothesis import strategies as st

from schemac.testing.formulas import formulas

Entry = dict[str, Any]
# Argument names. Some have a special meaning in C++, Python, YAML or the generated code, to provoke clashes.
_NAMES = ("x", "y", "self", "weight", "default", "new", "lambda", "on", "context", "stack", "result", "options", "T")
_MORE_NAMES = ("handle_", "arg_x", "NAN", "op0_stub")
_TEXTS = ("", "mean", 'say \\"hi\\"', "*/ ${x} %s {0} ??/", "a\\\\", "é\\n#include", "'''")
_DEFAULTS = {
    "Tensor": (),
    "Tensor?": ("None",),
    "Tensor[]": (),
    "Tensor?[]": (),
    "Scalar": ("1", "0.5", "True"),
    "Scalar?": ("None", "2"),
    "int": ("0", "-3", "Mean"),
    "int?": ("None", "7"),
    "int[]": ("[]", "[1, 2]"),
    "int[2]": ("1", "[3, 4]"),
    "int[]?": ("None",),
    "SymInt": ("1",),
    "SymInt?": ("None",),
    "SymInt[]": ("[]",),
    "float": ("1e-05", "2"),
    "float[]": ("[0.5]",),
    "bool": ("False", "True"),
    "bool[2]": ("[True, False]",),
    "str": tuple(f'"{text}"' for text in _TEXTS),
    "str?": ("None",),
    "ScalarType?": ("None", "long"),
    "MemoryFormat": ("contiguous_format",),
    "Device?": ("None",),
    "Generator?": ("None",),
}
# Types for overloads. They all differ in C++ and in Python, yet most accept some of the same values.
_OVERLOADED = ("Tensor", "Scalar", "int", "float", "int[]", "Tensor[]", "str")
_RETURNS = ("Tensor", "(Tensor, Tensor)", "(Tensor values, Tensor indices)", "Tensor[]", "int", "(bool, float)")
_KEYS = ("CPU", "CUDA", "CPU, Meta", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
_DOCS = st.sampled_from(["", "Plain.", '"""\\', "*/ ${body} \\N{x}\n// é \u2028"])


@st.composite
def _parameters(draw: st.DrawFn, types: tuple[str, ...] = tuple(_DEFAULTS)) -> list[str]:
    """Draws a parameter list: `Tensor first`, and then up to four more of `types`, which may be keyword-only."""
    names = draw(st.lists(st.sampled_from(_NAMES + _MORE_NAMES), max_size=4, unique=True))
    plain: list[str] = []
    defaulted: list[str] = []
    for name in names:
        type_ = draw(st.sampled_from(types))
        default = draw(st.sampled_from(("", *_DEFAULTS[type_])))
        if default:
            defaulted.append(f"{type_} {name}={default}")
        else:
            plain.append(f"{type_} {name}")
    parameters = ["Tensor first", *plain, *defaulted]
    split = draw(st.integers(1, len(parameters)))
    positional, keyword_only = parameters[:split], parameters[split:]
    return [*positional, "*", *keyword_only] if keyword_only else positional


def _schema(name: str, parameters: list[str], returns: str = "Tensor") -> str:
    return f"{name}({', '.join(parameters)}) -> {returns}"


@st.composite
def _plain(draw: st.DrawFn, name: str) -> list[Entry]:
    """Draws a functional operator with a handwritten kernel, and perhaps generated variants."""
    returns = draw(st.sampled_from(_RETURNS))
    variants = [f"{name}.out"] if "Tensor" in returns else []
    if returns == "Tensor":
        variants.append(f"{name}_")
    entry = {"func": _schema(name, draw(_parameters()), returns), "dispatch": {draw(st.sampled_from(_KEYS)): name}}
    return [entry | {"autogen": [variant for variant in variants if draw(st.booleans())], "doc": draw(_DOCS)}]


@st.composite
def _mutating(draw: st.DrawFn, name: str) -> list[Entry]:
    """Draws an operator that writes to its first argument, and perhaps a generated functional variant."""
    parameters = ["Tensor(a!) first", *draw(_parameters())[1:]]
    entry: Entry = {
        "func": _schema(name, parameters, draw(st.sampled_from(["()", "Tensor"]))),
        "dispatch": {"CPU": name},
    }
    return [entry | {"autogen": [f"{name}_functional"] if draw(st.booleans()) else []}]


@st.composite
def _overloaded(draw: st.DrawFn, name: str) -> list[Entry]:
    """Draws several overloads of one name, which differ in the types of their two arguments."""
    type_ = st.sampled_from(_OVERLOADED)
    pairs = draw(st.lists(st.tuples(type_, type_), min_size=2, max_size=5, unique=True))
    return [{"func": _schema(f"{name}.v{index}", [f"{a} a", f"{b} b"])} for index, (a, b) in enumerate(pairs)]


@st.composite
def _structured(draw: st.DrawFn, name: str) -> list[Entry]:
    """Draws a structured out variant, and the functional variant that delegates to it."""
    parameters = draw(_parameters())
    star = [] if "*" in parameters else ["*"]
    with_out = [*parameters, *star, "Tensor(a!) out"]
    lead = {"func": _schema(f"{name}.out", with_out, "Tensor(a!)"), "structured": True, "dispatch": {"CPU": name}}
    return [lead, {"func": _schema(name, parameters), "structured_delegate": f"{name}.out"}]


@st.composite
def _ufunc(draw: st.DrawFn, name: str) -> list[Entry]:
    """Draws an operator with `ufunc_inner_loop`."""
    parameters = draw(_parameters(("Tensor", "Scalar", "int", "float", "bool")))
    dtypes = draw(st.sampled_from(["Floating", "All, Half", "Float, BFloat16"]))
    loops = {draw(st.sampled_from(["Generic", "ScalarOnly"])): f"{name} ({dtypes})"}
    variants = [variant for variant in (f"{name}_", f"{name}.out") if draw(st.booleans())]
    return [{"func": _schema(name, parameters), "ufunc_inner_loop": loops, "autogen": variants}]


@st.composite
def _formula(draw: st.DrawFn, name: str) -> list[Entry]:
    """Draws an operator with an `elementwise` formula."""
    parameters = draw(_parameters(("Tensor", "Scalar", "int", "float", "bool")))
    declared = [parameter.partition("=")[0].split() for parameter in parameters if parameter != "*"]
    tensors = [argument for type_, argument in declared if type_ == "Tensor"]
    numbers = [argument for type_, argument in declared if type_ != "Tensor"]
    variants = [variant for variant in (f"{name}_", f"{name}.out") if draw(st.booleans())]
    return [{"func": _schema(name, parameters), "elementwise": draw(formulas(tensors, numbers)), "autogen": variants}]


@st.composite
def library_texts(draw: st.DrawFn, name: str = "drawn", max_names: int = 4) -> str:
    """Draws the YAML of a library that every backend accepts, with up to `max_names` operators and their variants.

    The operators are plain, mutating, overloaded, structured, ufuncs or formulas.
    """
    any_kind = st.sampled_from([_plain, _mutating, _overloaded, _structured, _ufunc, _formula])
    kinds = draw(st.lists(any_kind, min_size=1, max_size=max_names))
    entries = [entry for index, kind in enumerate(kinds) for entry in draw(kind(f"op{index}"))]
    return yaml.safe_dump({"library": name, "operators": draw(st.permutations(entries))}, sort_keys=False)
