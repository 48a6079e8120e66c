"""A lead that goes through sub-agents, a side question, compaction, a crash and its resume."""

import itertools
import json
import os
import subprocess
import time
from dataclasses import dataclass, field, replace

import psutil

from tests.support.lab import CLIS, until
from tests.support.messages_api import say, shell, steps, subagent
from tests.support.steering import blocked, log_of, unblock, until_blocked

FULL_CONTEXT = {"claude": 990_000, "codex": 255_000}


@dataclass
class LongSession:
    lab: object
    api: object
    harness: str
    # ccusage takes a Codex sub-agent's responses for replayed history if they are under a second
    # apart, and finds a response only once its tool call has ended and been saved.
    pace_s: float = 0
    billed: dict = field(default_factory=dict)  # Tokens, by the kind of request.

    def run(self):
        """Returns the lead's row. No two requests have the same counts."""
        self._sizes = itertools.count(1)
        full = shell("echo full").costing(cache_read=FULL_CONTEXT[self.harness])
        self._own = iter([subagent("SUB one") + subagent("SUB two"), blocked(), full])
        self.api.script = self._reply
        lead = self.lab.spawn(role="lead", harness=self.harness, usd=100)
        until_blocked(self.lab, lead)
        until(lambda: [a["state"] for a in self.lab.agents()[1:]] == ["done"] * 2, "sub-agents")
        self.lab.ok("agent btw", lead, "How far are you?")
        self._own = itertools.chain(self._own, [shell("echo compacted"), blocked("again")])
        unblock(self.lab, lead)
        until_blocked(self.lab, lead, "again")
        self._crash_between_requests(lead)
        row = self.lab.wait(lead)
        assert row["state"] == "done" and len(self.lab.nodes("crash")) == 1, row
        assert self.billed.keys() == {"own", "sub-agent", "btw", "compaction"}, self.billed
        return row

    def _crash_between_requests(self, lead):
        lab = self.lab
        lab.call("agent pause", id=lead, reason="To be killed")
        returned = len(log_of(lab, lead, "returned"))
        unblock(lab, lead, "again")
        until(lambda: len(log_of(lab, lead, "returned")) > returned, "the call's end")
        time.sleep(self.pace_s)
        psutil.Process(lab.agent(lead)["pid"]).kill()
        until(lambda: lab.nodes("crash"), "the crash")
        lab.signed("agent resume", lead, "--reason", "Go on")

    def _reply(self, request):
        if "side question from the person" in request.news:
            kind, reply = "btw", say("Far.")
        elif getattr(request, "kind", "") == "compaction" or "<summary> block" in request.news:
            kind, reply = "compaction", say("<summary>It went well.</summary>")
        elif "SUB " in request.prompt:
            kind, reply = "sub-agent", steps(shell("true"))(request)
            time.sleep(self.pace_s * request.step)
        else:
            kind, reply = "own", next(self._own, say("done"))
        n = next(self._sizes)
        counts = {"input": 1000 + n, "output": 70 + 3 * n, "cache_write": 11 * n}
        counts["cache_read"] = reply.cache_read or 500 * n
        self.billed[kind] = self.billed.get(kind, 0) + sum(counts.values())
        return replace(reply, **counts)

    def by_ccusage(self, lead):
        """All the tokens that ccusage finds in the lead's home."""
        home = self.lab.copy_of(lead).parent / "home"
        env = {"HOME": os.fspath(home), "PATH": self.lab.env["PATH"]}
        command = [CLIS / "ccusage", self.harness, "daily", "--json", "--offline"]
        return json.loads(subprocess.check_output(command, env=env))["totals"]["totalTokens"]
