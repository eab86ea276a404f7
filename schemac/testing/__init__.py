"""Hypothesis strategies, for testing backends and passes. They need `schemac[testing]`."""

import tempfile
from pathlib import Path

from hypothesis import strategies as st

from schemac import ir
from schemac.driver.compile import analyze, parse
from schemac.testing import tokens
from schemac.testing.entries import library_texts
from schemac.testing.formulas import formulas
from schemac.testing.tokens import schema_texts

__all__ = ["formulas", "libraries", "library_texts", "schema_texts", "schemas", "types"]


def schemas() -> st.SearchStrategy[ir.Schema]:
    """Any schema that PyTorch's parser takes. Many have types that C++ lacks."""
    return schema_texts().map(parse)


def types() -> st.SearchStrategy[ir.Type]:
    """Any type, with its alias annotations."""
    return tokens.types.map(lambda words: parse(f"f({' '.join(words)} x) -> ()").arguments[0].annotated_type)


def libraries(name: str = "drawn", max_names: int = 4) -> st.SearchStrategy[ir.Library]:
    """Valid libraries, after all built-in passes. `library_texts` gives them as YAML."""
    return library_texts(name, max_names).map(_analyzed)


def _analyzed(text: str) -> ir.Library:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ops.yaml")
        path.write_text(text, encoding="utf-8")
        return analyze(path)
