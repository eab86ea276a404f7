import os
from pathlib import Path

import pytest

import schemac


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """A function that builds and loads a library, with a cache that all pytest workers of one run share.

    SCHEMAC_TEST_CACHE names a cache that outlives the run, so that the runtime of formulas is not built each time.
    """
    folder = tmp_path_factory.getbasetemp()
    cache = os.environ.get("SCHEMAC_TEST_CACHE")
    cache = cache or (folder.parent if folder.name.startswith("popen") else folder) / "cache"

    def run(path):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SCHEMAC_CACHE", str(cache))
            return schemac.load(path, stub=False, quiet=True)

    return run


@pytest.fixture(scope="session")
def ops(load):
    return load(Path(__file__).with_name("ops.yaml"))
