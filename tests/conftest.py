import socket

import pytest

from tests.support.lab import CLIS, Lab
from tests.support.messages_api import MessagesApi
from tests.support.responses_api import ResponsesApi

LONG = (
    "tests/supervisor/research/",
    "tests/supervisor/service/",
    "tests/pytorch/",
    "tests/docs/",
    "tests/cli/test_tour",
    "tests/fuzz/",
    "tests/sandbox/compute/",
)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    log = lab.close()
    print(log, *lab.failures(), sep="\n")  # Shown only if the test fails.
    assert "Traceback" not in log, log


@pytest.fixture
def loopback_only():
    """Every test of a real CLI or engine asks for this."""
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "run this through ./dev test, which takes the network away"


@pytest.fixture
def claude(lab, loopback_only):
    """The scripted model behind the lab's pinned Claude Code CLI. Set its `script`."""
    api = MessagesApi()
    env = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "dummy"}
    lab.configure(harness={"claude": {"command": [str(CLIS / "claude")], "env": env}})
    yield api
    api.close()
    assert not api.crashes, api.crashes[0]


@pytest.fixture
def codex(lab, loopback_only):
    """The scripted model behind the lab's pinned Codex CLI. It takes the same scripts."""
    api = ResponsesApi()
    settings = {"command": [str(CLIS / "codex")], "base_url": f"{api.url}/v1"}
    lab.configure(harness={"codex": {**settings, "env": {"OPENAI_API_KEY": "dummy"}}})
    yield api
    api.close()
    assert not api.crashes, api.crashes[0]


@pytest.fixture(params=["claude", "codex"])
def model(request):
    """Each of those two in turn. Its `harness` says which."""
    api = request.getfixturevalue(request.param)
    api.harness = request.param
    return api


def pytest_collection_modifyitems(items):
    """Marks what `./dev quick` leaves out. A fixture that shares a lab takes `tmp_path_factory`.

    The long files go first, so that no core is idle at the end.
    """
    items.sort(key=lambda item: not item.nodeid.startswith(LONG))
    for item in items:
        asked = set(item.fixturenames)
        shares_a_lab = "tmp_path_factory" in asked and "tmp_path" not in asked
        if shares_a_lab or asked & {"lab", "loopback_only", "browser"}:
            item.add_marker("outside")
