import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import schemac
from schemac import grammar, ir
from schemac.testing import tokens as strategies


def test_atens_schemas_print_back_to_the_letter():
    texts = re.findall(r"^- func: (.*\S)", schemac.installed_torch_yaml().read_text(), re.M)
    assert len(texts) == 2584
    assert [str(schemac.parse(text)) for text in texts] == texts


@given(strategies.schema_texts())
def test_any_schema_prints_back_to_the_same_schema(text):
    schema = schemac.parse(text)
    assert schemac.parse(str(schema)) == schema
    assert str(schemac.parse(str(schema))) == str(schema)


def outcome(parse, *arguments):
    try:
        return parse(*arguments)
    except grammar.ParseError as error:
        return error.message, error.offset


@given(strategies.schema_texts(), st.data())
def test_reusing_pieces_changes_no_result_and_no_error(text, data):
    place = data.draw(st.integers(0, len(text)))
    text = (
        text[:place] + data.draw(st.sampled_from(["", ", ", "#", '"', "(", ") -> ", "...", "\\", "\n"])) + text[place:]
    )
    assert outcome(grammar.parse_schema, text) == outcome(grammar.parse_rule, text, "schema")


def test_the_parts_of_a_schema():
    schema = schemac.parse("ns::f.x(Tensor!? a, Dimname[1] d, *, str s='a, \\'b', Tensor(w -> *)[] l) -> (int n, ...)")
    assert schema.name == ir.OperatorName("f", "x", "ns")
    a, d, s, tensors = schema.arguments
    assert (a.type, a.is_mutable) == (ir.OptionalType(ir.TENSOR), True)
    assert d.type == ir.ListType(ir.NamedType("Dimname"), 1)
    assert s.default.value == "a, 'b"
    assert (tensors.alias, tensors.is_mutable) == (ir.Alias(("w",), False, ("*",)), False)
    assert (schema.keyword_only, schema.returns[0].name, schema.is_varret) == ((s, tensors), "n", True)


def test_equal_values_with_different_spellings_are_different_defaults():
    assert len({schemac.parse(f"f(Scalar x={text}) -> ()") for text in ("1", "1.0", "True")}) == 3


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("f(Tensor x", 11, "unexpected end; expected `)` or `,`"),
        ("f(Tensor x,) -> ()", 12, "unexpected `)`; expected"),
        ("f(Tensor x)", 12, "expected `->`"),
        ("f(int a, Tensr x) -> ()", 10, "did you mean `Tensor`?"),
        ("f(int n=banana) -> ()", 9, "`banana` is not a value"),
        ("f(bool b=true) -> ()", 10, "did you mean `True`?"),
        ("f(..., int a) -> ()", 3, "`...` must come last"),
        ("f(Dict(int) a) -> ()", 3, "`Dict` takes 2 types"),
        ("f(str s='\\x41') -> ()", 9, "unknown escape"),
        ("f(float x=1e999) -> ()", 11, "out of range"),
        ("f(int é) -> ()", 7, "unexpected character 'é'"),
        ("", 1, "expected an operator name"),
    ],
)
def test_errors_name_the_place_and_the_cause(text, column, words):
    with pytest.raises(schemac.CompileError) as raised:
        schemac.parse(text)
    assert str(raised.value).startswith(f"<schema>:1:{column}: error: ")
    assert words in str(raised.value)


@pytest.mark.parametrize("type_", ["(" * 200_000, "int" + "[]" * 2000, "(" * 999 + "int" + ")" * 999])
def test_input_past_the_limits_is_refused(type_):
    with pytest.raises(schemac.CompileError, match=r"\[limit\]"):
        schemac.parse(f"f({type_} x) -> ()")
