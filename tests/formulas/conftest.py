from pathlib import Path

import pytest

import schemac


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """A function that builds and loads a library, with a cache that all pytest workers of one run share."""
    folder = tmp_path_factory.getbasetemp()
    cache = (folder.parent if folder.name.startswith("popen") else folder) / "cache"

    def run(path):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SCHEMAC_CACHE", str(cache))
            return schemac.load(path, stub=False, quiet=True)

    return run


@pytest.fixture(scope="session")
def ops(load):
    return load(Path(__file__).with_name("ops.yaml"))
