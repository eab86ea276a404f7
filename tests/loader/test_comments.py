"""A comment in a schema or formula ends with its line in the file, however YAML folds the lines."""

import pytest

import schemac

FORMULAS = [
    ">\n    x * 2  # doubled\n    + 1",
    ">-  # of YAML\n    # first\n    x * 2  # doubled # twice\n    # alone\n    + 1  # last\n\n",
    '>\n    h = x * 2  # doubled\n\n    h  # it\'s "h"\n    + 1',
    "|\n    x * 2 +  # doubled\n    1",
    '"x * 2  # doubled\n    + 1"',
    '"x * 2  # doubled \\\n    + 1 # \\"\\x41\\t\\\\\n    "',
    '"x * 2  # doubled\n    + # one\\n1"',
    "'x * 2  # doubled\n    + # it''s ''one''\n    1'",
    "x * 2# doubled\n    + 1",
    '&formula\n    "x * 2  # doubled, é😀\n    + 1"  # of YAML',
]


def formula_of(path):
    return schemac.analyze(path).operators[0].formula


@pytest.mark.parametrize("text", FORMULAS)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_a_formula(library_file, text, newline, encoding):
    path = library_file("- func: f(Tensor x) -> Tensor\n  elementwise: x * 2 + 1")
    expected = formula_of(path)
    path.write_text(path.read_text().replace("x * 2 + 1", text), encoding, newline=newline)
    assert formula_of(path) == expected


def test_a_formula_through_an_alias_leaves_the_doc_whole(library_file):
    entry = "- func: f(Tensor x) -> Tensor\n  doc: &text >-\n    x * 2 # doubled\n    + 1\n  elementwise: *text"
    operator = schemac.analyze(library_file(entry)).operators[0]
    assert (operator.doc, operator.elementwise.split()) == ("x * 2 # doubled + 1", ["x", "*", "2", "+", "1"])


def test_a_schema(library_file):
    path = library_file("""
        - func: >
            f(Tensor x,  # don't copy
            str mark="#", str other='a # b')  # "quoted
            -> Tensor  # a list
            []
        """)
    expected = schemac.parse("""f(Tensor x, str mark="#", str other='a # b') -> Tensor[]""")
    assert schemac.analyze(path).operators[0].schema == expected


def test_a_mistake_after_a_comment_has_its_place(library_file, errors):
    (error,) = errors(library_file("- func: f(Tensor x) -> Tensor\n  elementwise: >\n    x  # not y\n    + y"))
    assert (error.code, error.location.line, error.location.column) == ("formula-name", 6, 7)
