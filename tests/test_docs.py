"""The docs stay true to the code."""

import re
from pathlib import Path

import attrs

import schemac
from schemac.loader.formats import Entry
from schemac.options import OptionKeywords, Options

ROOT = Path(__file__).parent.parent


def quoted(*pages):
    return {word for page in pages for word in re.findall(r"`([\w-]+)`", (ROOT / "docs" / page).read_text())}


def test_every_diagnostic_code_is_listed():
    source = "".join(path.read_text() for path in (ROOT / "schemac").rglob("*.py"))
    codes = set(re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source)) - {"tensor-options", "site-packages"}
    assert len(codes) > 70
    assert codes - quoted("diagnostics.md") == set()


def test_every_key_and_option_is_listed():
    assert attrs.fields_dict(Entry).keys() <= quoted("input.md")
    assert (
        attrs.fields_dict(Options).keys()
        == OptionKeywords.__annotations__.keys()
        <= quoted("api.md", "aten.md", "executorch.md")
    )


def test_the_examples_run(tmp_path, monkeypatch):
    readme, api = (ROOT / "README.md").read_text(), (ROOT / "docs/api.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("ops.yaml").write_text(re.search(r"```yaml\n(.*?)```", readme, re.S)[1])
    for code in re.findall(r"```python\n(.*?)```", readme + api, re.S):
        exec(code, {"schemac": schemac})
    assert Path("build/fused/UfuncCUDA_blend.cu").exists()
