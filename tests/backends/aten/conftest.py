import pytest

from harness.trees import SAMPLE, entries_of, make_tree


@pytest.fixture(scope="session")
def sample_tree(tmp_path_factory):
    return make_tree(tmp_path_factory.mktemp("sample"), entries_of(SAMPLE))
