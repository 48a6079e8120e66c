"""A scratch workspace whose agents are a pinned CLI on a scripted model."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from bench.measure import scratch_lab
from tests.support.lab import CLIS, Lab
from tests.support.messages_api import MessagesApi
from tests.support.responses_api import ResponsesApi

HARNESSES = ("claude", "codex")


@contextmanager
def scripted(harness: str) -> Iterator[tuple[Lab, MessagesApi]]:
    api = MessagesApi() if harness == "claude" else ResponsesApi()
    with closing(api), scratch_lab() as lab:
        url = api.url if harness == "claude" else f"{api.url}/v1"
        lab.configure(harness={harness: {"command": [str(CLIS / harness)], "base_url": url}})
        yield lab, api
