"""A profile may respell a C++ type. Nothing but that spelling may change in the output."""

import pytest

import schemac

ENTRIES = """
- func: blend(Tensor a, Tensor b, Scalar k=1) -> Tensor
  elementwise: a * k + b
  autogen: blend.out, blend_
- func: mix(Tensor a, Tensor b, Scalar k=1) -> Tensor
  ufunc_inner_loop: {Generic: "mix (Float, Half, Int)"}
"""


@pytest.mark.parametrize(
    ("row", "usual", "respelled"),
    [
        ("Tensor", "const at::Tensor &", "at::Tensor const &"),
        ("Scalar", "const at::Scalar &", "c10::Scalar const &"),
    ],
)
def test_only_the_spelling_changes(library_file, tmp_path, row, usual, respelled):
    (tmp_path / "mine.toml").write_text(f'[cpp_types]\n"{row}" = "{respelled}"')
    backends = ["cpp", "cpu", "cuda", "registration"]
    expected = schemac.compile(library_file(ENTRIES), backends).files
    files = schemac.compile(library_file(ENTRIES), backends, profile=tmp_path / "mine.toml").files
    assert files != expected
    assert {path: text.replace(respelled, usual) for path, text in files.items()} == expected
