"""The two scripted providers. They keep agents busy, fail on demand, and remember what they saw."""

import itertools
import random
import re
import threading
import time
from collections import defaultdict
from functools import partial

from tests.support.messages_api import MessagesApi, Reply, Request, say, shell
from tests.support.messages_api import lab as tool
from tests.support.responses_api import ResponsesApi
from tests.support.storm.evidence import Seen
from tests.support.storm.proposal import SPEND

_BRANCHES = ("claude", "codex", "sweep", "spender")
_WHO = re.compile(r"You are (agent:\w+), a (\w+)\.")
_FORWARD = re.compile(r"Pass this on to (agent:\w+): (\S+)")


class Models:
    def __init__(self, seed: int) -> None:
        self.seen: dict[str, Seen] = defaultdict(Seen)  # By agent.
        self.is_calm = False  # Then agents finish.
        self._random, self._numbers = random.Random(seed), itertools.count(1000)
        self._failures: dict[str, Reply] = {}
        self._lock = threading.Lock()
        self.apis = {
            "claude": MessagesApi(partial(self._answer, "claude")),
            "codex": ResponsesApi(partial(self._answer, "codex")),
        }
        self.urls = {"claude": self.apis["claude"].url, "codex": f"{self.apis['codex'].url}/v1"}

    def close(self) -> None:
        for api in self.apis.values():
            api.close()

    def fail_next(self, harness: str, failure: Reply) -> None:
        self._failures[harness] = failure

    def has_failed(self, harness: str) -> bool:
        return harness not in self._failures

    def _answer(self, harness: str, request: Request) -> Reply:
        self.apis[harness].requests.clear()  # Each holds a whole conversation.
        who = _WHO.search(request.text)
        assert who, f"this agent no longer knows its task: {request.text[-2000:]}"
        with self._lock:
            seen, failure = self.seen[who[1]], self._failures.pop(harness, None)
            reply = failure or (self._lead if who[2] == "lead" else self._work)(request)
            seen.take(request, reply)
        if not self.is_calm:
            time.sleep(self._random.uniform(0.05, 0.6))  # So that a kill can find it in flight.
        return reply

    def _lead(self, request: Request) -> Reply:
        """It has no memory but its conversation, as a model has none."""
        answers = "\n".join(request.results)
        for branch in _BRANCHES:
            if f'"branch": "{branch}"' not in answers and f"{branch} already has" not in answers:
                return tool("agent_spawn", branch=branch)
        if asked := _FORWARD.findall(request.news):
            calls = (tool("agent_tell", id=id_, text=text) for id_, text in asked)
            return sum(calls, Reply())
        return say("Waiting.")

    def _work(self, request: Request) -> Reply:
        number = next(self._numbers)
        write = tool("raid_add", kind="risk", text=f"risk-{number}")
        if SPEND in request.text:
            return write
        if self.is_calm:
            return say("Finished.")
        trial = tool("study_run", name="s", set=[f"n={number}"])
        orphan = shell(f"setsid sleep 3600 >/dev/null 2>&1 & echo {number}")
        return self._random.choices([write, trial, orphan], [3, 2, 1])[0]
