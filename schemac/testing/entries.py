"""Strategies for valid libraries, as YAML."""

from typing import Any

import yaml
from hypothesis import strategies as st

from schemac.testing.formulas import formulas

Entry = dict[str, Any]
# Among these are words that C++, Python, YAML or generated code would like for themselves.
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
# Each is another type to C++ and to Python, and most can stand for one another.
_OVERLOADED = ("Tensor", "Scalar", "int", "float", "int[]", "Tensor[]", "str")
_RETURNS = ("Tensor", "(Tensor, Tensor)", "(Tensor values, Tensor indices)", "Tensor[]", "int", "(bool, float)")
_KEYS = ("CPU", "CUDA", "CPU, Meta", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
_DOCS = st.sampled_from(["", "Plain.", '"""\\', "*/ ${body} \\N{x}\n// é \u2028"])


@st.composite
def _parameters(draw: st.DrawFn, types: tuple[str, ...] = tuple(_DEFAULTS)) -> list[str]:
    """They follow a first tensor, called `first`."""
    names = draw(st.lists(st.sampled_from(_NAMES + _MORE_NAMES), max_size=4, unique=True))
    plain: list[str] = []
    defaulted: list[str] = []
    for name in names:
        type_ = draw(st.sampled_from(types))
        default = draw(st.sampled_from(("", *_DEFAULTS[type_])))
        (defaulted if default else plain).append(f"{type_} {name}{'=' * bool(default)}{default}")
    parameters = ["Tensor first", *plain, *defaulted]
    split = draw(st.integers(1, len(parameters)))
    return [*parameters[:split], *["*"] * (split < len(parameters)), *parameters[split:]]


def _schema(name: str, parameters: list[str], returns: str = "Tensor") -> str:
    return f"{name}({', '.join(parameters)}) -> {returns}"


@st.composite
def _plain(draw: st.DrawFn, name: str) -> list[Entry]:
    returns = draw(st.sampled_from(_RETURNS))
    variants = [f"{name}.out"] * ("Tensor" in returns) + [f"{name}_"] * (returns == "Tensor")
    entry = {"func": _schema(name, draw(_parameters()), returns), "dispatch": {draw(st.sampled_from(_KEYS)): name}}
    return [entry | {"autogen": [each for each in variants if draw(st.booleans())], "doc": draw(_DOCS)}]


@st.composite
def _mutating(draw: st.DrawFn, name: str) -> list[Entry]:
    parameters = ["Tensor(a!) first", *draw(_parameters())[1:]]
    entry: Entry = {
        "func": _schema(name, parameters, draw(st.sampled_from(["()", "Tensor"]))),
        "dispatch": {"CPU": name},
    }
    return [entry | {"autogen": [f"{name}_functional"] * draw(st.booleans())}]


@st.composite
def _overloaded(draw: st.DrawFn, name: str) -> list[Entry]:
    type_ = st.sampled_from(_OVERLOADED)
    pairs = draw(st.lists(st.tuples(type_, type_), min_size=2, max_size=5, unique=True))
    return [{"func": _schema(f"{name}.v{index}", [f"{a} a", f"{b} b"])} for index, (a, b) in enumerate(pairs)]


@st.composite
def _structured(draw: st.DrawFn, name: str) -> list[Entry]:
    parameters = draw(_parameters())
    with_out = [*parameters, *["*"] * ("*" not in parameters), "Tensor(a!) out"]
    lead = {"func": _schema(f"{name}.out", with_out, "Tensor(a!)"), "structured": True, "dispatch": {"CPU": name}}
    return [lead, {"func": _schema(name, parameters), "structured_delegate": f"{name}.out"}]


@st.composite
def _ufunc(draw: st.DrawFn, name: str) -> list[Entry]:
    parameters = draw(_parameters(("Tensor", "Scalar", "int", "float", "bool")))
    dtypes = draw(st.sampled_from(["Floating", "All, Half", "Float, BFloat16"]))
    loops = {draw(st.sampled_from(["Generic", "ScalarOnly"])): f"{name} ({dtypes})"}
    variants = [each for each in (f"{name}_", f"{name}.out") if draw(st.booleans())]
    return [{"func": _schema(name, parameters), "ufunc_inner_loop": loops, "autogen": variants}]


@st.composite
def _formula(draw: st.DrawFn, name: str) -> list[Entry]:
    parameters = draw(_parameters(("Tensor", "Scalar", "int", "float", "bool")))
    declared = [each.partition("=")[0].split() for each in parameters if each != "*"]
    tensors, numbers = ([word for type_, word in declared if (type_ == "Tensor") == wanted] for wanted in (True, False))
    variants = [each for each in (f"{name}_", f"{name}.out") if draw(st.booleans())]
    return [{"func": _schema(name, parameters), "elementwise": draw(formulas(tensors, numbers)), "autogen": variants}]


@st.composite
def library_texts(draw: st.DrawFn, name: str = "drawn", max_names: int = 4) -> str:
    """Plain, mutating, overloaded, structured, ufunc and formula operators, which every backend takes."""
    kinds = draw(
        st.lists(
            st.sampled_from([_plain, _mutating, _overloaded, _structured, _ufunc, _formula]),
            min_size=1,
            max_size=max_names,
        )
    )
    entries = [entry for index, kind in enumerate(kinds) for entry in draw(kind(f"op{index}"))]
    return yaml.safe_dump({"library": name, "operators": draw(st.permutations(entries))}, sort_keys=False)
