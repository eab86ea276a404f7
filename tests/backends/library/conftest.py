from pathlib import Path

import pytest

import schemac


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """The library of zoo/ops.yaml. It is built once, and shared by the workers of one run."""
    folder = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCHEMAC_CACHE", str((folder.parent if folder.name.startswith("popen") else folder) / "cache"))
        return schemac.load(Path(__file__).parent / "zoo/ops.yaml", stub=False, quiet=True)
