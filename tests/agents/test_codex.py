"""The Codex harness, on the real CLI."""

import itertools
from dataclasses import replace

import pytest

from tests.support.messages_api import lab as tool
from tests.support.messages_api import shell, steps, subagent


def list_price(bill):
    rates = {"input": 8, "output": 40, "cache_read": 0.4, "cache_write": 10}
    return sum(getattr(r, kind) * rate for r in bill for kind, rate in rates.items()) / 1e6


def test_the_meter_equals_the_bill_through_subagents_and_the_cache(lab, codex):
    sizes = itertools.count(1)

    def script(request):
        if "SUB" in request.prompt:
            reply = steps(shell("echo sub"))(request)
        else:
            both = subagent("SUB one") + subagent("SUB two")
            reply = steps(shell("openlab agent whoami --json"), tool("agent_whoami"), both)(request)
        n = next(sizes)
        return replace(reply).costing(
            input=1000 + n, output=70 + 3 * n, cache_read=500 * n, cache_write=11 * n
        )

    codex.script = script
    row = lab.wait(lab.spawn(harness="codex"))
    assert (row["state"], row["summary"]) == ("done", "done"), row
    assert [row["id"] in result for result in codex.requests[2].results] == [True, True]
    assert "Working under Openlab" in codex.requests[0].system
    assert row["tokens"] == codex.tokens() and row["estimated_usd"] == 0
    assert row["spent_usd"] == pytest.approx(list_price(codex.bill), abs=2e-5)
    subagents = [a for a in lab.agents() if a["parent"] == row["id"]]
    assert [(a["role"], a["state"]) for a in subagents] == [("subagent", "done")] * 2
    theirs = [b for r, b in zip(codex.requests, codex.bill, strict=True) if "SUB" in r.prompt]
    assert len(theirs) == 4 and all(0 < a["spent_usd"] < row["spent_usd"] for a in subagents)


def test_a_model_that_never_stops_ends_exhausted_under_its_cap(lab, codex):
    codex.script = lambda r: shell("true").costing(input=5000 + 1500 * r.step)
    row = lab.wait(lab.spawn(harness="codex", usd=0.6))
    assert row["state"] == "exhausted"
    assert 0.45 < list_price(codex.bill) <= 0.6
    assert row["tokens"] == codex.tokens()
    warned = ["only a few more requests" in request.news for request in codex.requests]
    assert warned.count(True) == 1 and not warned[0] and not warned[-1]


def test_parallel_subagents_that_never_stop_stay_under_the_cap(lab, codex):
    def script(request):
        if "SUB" not in request.prompt and request.step == 0:
            three = [subagent(f"SUB {n}") for n in range(3)]
            return sum(three[1:], three[0]).costing(input=20_000)
        return shell("true").costing(input=20_000)

    codex.script = script
    row = lab.wait(lab.spawn(harness="codex", usd=2.5))
    assert row["state"] == "exhausted"
    assert len(lab.agents()) == 4 and all(a["ended_at"] for a in lab.agents())
    assert 2.1 < list_price(codex.bill) <= 2.5
    assert row["tokens"] == codex.tokens()


def test_a_mixed_tree_has_one_bill(lab, claude, codex):
    def child(harness):
        return tool("agent_spawn", role="researcher", harness=harness, task="Go.", budget_usd=0.3)

    codex.script = lambda r: steps(*[child("claude")] * (", a lead." in r.prompt))(r)
    claude.script = lambda r: steps(*[child("codex")] * (", a lead." in r.prompt))(r)
    leads = [lab.spawn(role="lead", harness=harness) for harness in ("codex", "claude")]
    rows = [lab.wait(lead) for lead in leads]
    tree = [(row["harness"], row["state"]) for row in lab.agents()]
    assert tree == [(harness, "done") for harness in ("codex", "claude", "claude", "codex")]
    assert sum("has ended: done" in request.news for request in codex.requests) == 1
    for kind in ("input", "output"):
        billed = claude.tokens()[kind] + codex.tokens()[kind]
        assert sum(row["tokens"][kind] for row in rows) == billed
