import pytest

from tests.docs.reader import Reader
from tests.support.lab import CLIS


@pytest.fixture
def reader(lab, loopback_only):
    lab.env["PATH"] = f"{CLIS}:{lab.env['PATH']}"  # `claude` and `codex` are the pinned ones.
    reader = Reader(lab)
    yield reader
    reader.close()
