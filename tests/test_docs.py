"""The docs stay true to the code."""

import re
from pathlib import Path

import attrs

import schemac
from schemac.loader.formats import Entry
from schemac.options import OptionKeywords, Options

ROOT = Path(__file__).parent.parent
NOT_CODES = {"tensor-options", "site-packages", "in-place", "schemac-ir", "json-schema"}


def quoted(*pages):
    return {word for page in pages for word in re.findall(r"`([\w-]+)`", (ROOT / "docs" / page).read_text())}


def test_every_diagnostic_code_is_listed_and_has_a_test():
    source = "".join(path.read_text() for path in (ROOT / "schemac").rglob("*.py"))
    codes = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source)) - NOT_CODES
    assert len(codes) > 70
    assert codes - quoted("diagnostics.md") == set()
    tests = "".join(path.read_text() for suffix in ("py", "txt") for path in (ROOT / "tests").rglob(f"*.{suffix}"))
    assert {code for code in codes if code not in tests} == set()


def test_every_key_and_option_is_listed():
    assert attrs.fields_dict(Entry).keys() <= quoted("input.md")
    assert (
        attrs.fields_dict(Options).keys()
        == OptionKeywords.__annotations__.keys()
        <= quoted("api.md", "aten.md", "executorch.md")
    )


def test_the_examples_run(tmp_path, monkeypatch):
    readme, *pages = ((ROOT / name).read_text() for name in ("README.md", "docs/api.md", "docs/extending.md"))
    monkeypatch.chdir(tmp_path)
    Path("ops.yaml").write_text(re.search(r"```yaml\n(.*?)```", readme, re.S)[1])
    for code in re.findall(r"```python\n(.*?)```", readme + "".join(pages), re.S):
        exec(code, {"schemac": schemac})
    assert Path("build/fused/UfuncCUDA_swiglu.cu").exists()
