"""`schemac.parse` reads what `torch._C.parse_schema` reads, and reads it alike."""

from contextlib import suppress

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import schemac
from schemac import ir
from schemac.testing import tokens as strategies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of deprecated and experimental dtypes

# PyTorch's Python types show these as the type that holds them.
HELD_AS = {"SymInt": "int", "SymBool": "bool", "DeviceIndex": "int", "None": "NoneType", "Scalar": "number"}
HELD_AS |= dict.fromkeys(("ScalarType", "Layout", "MemoryFormat", "ConstQuantizerPtr"), "int")
WORDS = {"Mean": 1, "strided": 0, "contiguous_format": 0}


def our_type(type_):
    if isinstance(type_, ir.NamedType):
        return HELD_AS.get(type_.name, type_.name)
    name = type_.name if isinstance(type_, ir.GenericType) else type(type_).__name__.removesuffix("Type")
    return collapse(name, [our_type(child) for child in type_.children])


def their_type(type_):
    if (not type_.containedTypes() and type_.kind() != "TupleType") or type_.kind() == "ClassType":
        return {"SymInt": "int", "SymBool": "bool", "Scalar": "number"}.get(type_.str(), type_.str())
    return collapse(type_.kind().removesuffix("Type"), [their_type(child) for child in type_.containedTypes()])


def collapse(name, children):
    """Returns a comparable form of a container type. As in PyTorch, optionals and unions become one flat set."""
    if name not in ("Optional", "Union"):
        return (name, *children)
    members = {"NoneType"} if name == "Optional" else set()
    for child in children:
        members |= child if isinstance(child, frozenset) else {child}
    return frozenset(members)


def our_default(argument):
    value = argument.default.value
    if isinstance(value, ir.Constant):
        if value.name in WORDS:
            return WORDS[value.name]
        dtype = torch.cfloat if value.name == "complex" else getattr(torch, value.name)
        return torch.ops.prim.dtype(torch.empty(0, dtype=dtype, device="meta"))
    if isinstance(argument.type, ir.ListType):
        return list(value) if isinstance(value, tuple) else [value] * argument.type.size
    if argument.type.text == "Device":
        return torch.device(value)
    return float(value) if argument.type.text == "float" else value


def assert_same_argument(ours, theirs):
    assert ours.name == theirs.name
    assert our_type(ours.type) == their_type(theirs.type)
    listed = ours.type.element if isinstance(ours.type, ir.OptionalType) else ours.type
    assert getattr(listed, "size", None) == theirs.N
    assert (ours.default is not None) == theirs.has_default_value()
    if ours.default:
        assert our_default(ours) == theirs.default_value
    layers = [layer for layer in ours.annotated_type.walk() if isinstance(layer, ir.AliasedType)]
    if len(layers) <= 1 and ours.annotated_type.text.count("[") <= 1:  # PyTorch shows only the outermost
        assert ours.is_mutable == bool(theirs.alias_info and theirs.alias_info.is_write)
        if ours.alias and ours.alias.sets and not isinstance(listed, ir.ListType):
            assert set(ours.alias.sets) == theirs.alias_info.before_set
            assert set(ours.alias.sets_after or ours.alias.sets) == theirs.alias_info.after_set


def assert_same(ours, theirs):
    assert "::".join(filter(None, [ours.name.namespace, ours.name.name])) == theirs.name
    assert ours.name.overload == theirs.overload_name
    is_keyword_only = [False] * len(ours.positional) + [True] * len(ours.keyword_only)
    assert [argument.kwarg_only for argument in theirs.arguments] == is_keyword_only
    for pair in zip(ours.arguments + ours.returns, theirs.arguments + theirs.returns, strict=True):
        assert_same_argument(*pair)
    assert ours.is_varret == str(theirs).endswith(("-> ...", ", ...)", "(...)"))
    assert ours.is_vararg == ("...) ->" in str(theirs))


@given(strategies.schema_texts())
def test_drawn_schemas(text):
    assert_same(schemac.parse(text), torch._C.parse_schema(text))


@given(strategies.schemas(), st.data())
def test_damaged_schemas_that_pytorch_still_reads(tokens, data):
    index = data.draw(st.integers(0, len(tokens) - 1))
    tokens[index : index + 1] = data.draw(st.lists(st.sampled_from([*tokens, *"()[]?!*,"]), max_size=2))
    text = " ".join(tokens)
    try:
        theirs = torch._C.parse_schema(text)
    except (RuntimeError, IndexError, ValueError):
        with suppress(schemac.CompileError):  # the grammar is wider, but must not crash
            schemac.parse(text)
    else:
        assert torch._C.parse_schema(str(schemac.parse(text))) == theirs


def test_every_registered_schema():
    count = 0
    for text in map(str, torch._C._jit_get_all_schemas()):
        with suppress(RuntimeError):  # PyTorch cannot read all that it prints
            theirs = torch._C.parse_schema(text)
            ours = schemac.parse(text)
            assert_same(ours, theirs)
            assert schemac.parse(str(ours)) == ours
            count += 1
    assert count > 4000


@pytest.mark.parametrize(
    "text",
    [
        "a : : f . b ( int [ 2 ] x = [ - 1 , 2 ] ) -> ( )",
        "\n f(int a, # the first\n  int b) \\\n -> Tensor(a!)out # done",
        "f(*, *, int a) -> ()",
        "f(int a, *) -> (())",
        "f(Union(int, None) a=None, int?? b=None) -> ((int, int))",
        'f(str a="""x"\ny""", str b="a\\\nb", Device d="cuda:1") -> None',
        "f(float a=.5, float b=1., float c=1.5E3, int d=010, Layout e=strided) -> Tensor[](a)",
        "f(my_module.Opaque x, Dict(str, Tensor[])(a!) y) -> int[2]? sizes",
    ],
)
def test_rare_spellings(text):
    ours = schemac.parse(text)
    assert_same(ours, torch._C.parse_schema(text))
    assert schemac.parse(str(ours)) == ours
