import pytest

from tests.support.indexes import serving


@pytest.fixture
def indexes(lab, loopback_only):
    yield from serving(lab)


@pytest.fixture
def review(lab, indexes):
    """The review `r`, ready for its first search."""
    lab.ok("study new r --template review")
    lab.edit("r/study.toml", 'question = ""', 'question = "How good is it?"')
    lab.edit("r/study.toml", "queries = []", 'queries = ["least-angle regression"]')
