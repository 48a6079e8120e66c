"""Output that the adapters were not written for."""

import json
import sys

from openlab.agents import events as ev
from openlab.agents.claude.dialogue import ClaudeDialogue
from openlab.agents.codex.dialogue import CodexDialogue
from openlab.agents.codex.terminal import CodexTerminal
from openlab.agents.dialogue import LINE_BYTES_MAX
from openlab.budgets.prices import Tokens
from tests.support import newer_cli
from tests.support.lab import CLIS, until
from tests.support.messages_api import say, shell, steps
from tests.support.steering import log_of, until_state


def change_output(lab, harness, change):
    command = [sys.executable, newer_cli.__file__, change, str(CLIS / harness)]
    lab.edit("openlab.toml", json.dumps([str(CLIS / harness)]), json.dumps(command))
    lab.configure(
        sandbox={"read": [newer_cli.__file__, str(CLIS.parent), lab.env["PATH"].split(":")[1]]}
    )


def test_unknown_events_and_huge_or_broken_lines_change_nothing(lab, model):
    change_output(lab, model.harness, "noisy")
    model.script = steps(shell("head -c 3000000 /dev/urandom"), say("done \ud800 \0"))
    row = lab.wait(lab.spawn(harness=model.harness))
    assert (row["state"], row["tokens"]) == ("done", model.tokens())
    notices = log_of(lab, row["id"], "notice")
    assert any("too long" in n for n in notices) and any("no sense" in n for n in notices)
    assert lab.run("agent wait", row["id"]).returncode == 0 and lab.ok("study verify")


def test_an_agent_whose_server_reports_no_usage_is_held_and_the_person_is_told(lab, model):
    is_mended = []

    def script(request):
        if request.step != 1 or is_mended:
            return steps(shell("true"))(request)
        return shell("echo free").costing(input=0, output=0, has_usage=False)

    model.script = script
    agent = lab.spawn(harness=model.harness)
    until_state(lab, agent, "paused")
    row = until(lambda: (row := lab.agent(agent))["pid"] is None and row, "its process to end")
    assert "usage can no longer be read" in row["reason"] and row["flags"] == ["WAITING"]
    assert len(model.requests) == 2 and row["estimated_usd"] > 0
    (request,) = lab.ok("inbox")["requests"]
    assert agent in request["text"]
    is_mended.append(True)
    lab.signed("agent resume", agent, "--reason", "Mended")
    assert lab.wait(agent)["state"] == "done"
    until(lambda: not lab.call("inbox")["requests"], "the request to lapse")


def test_totals_under_other_names_hold_the_agent_and_its_transcript_is_charged(lab, claude):
    change_output(lab, "claude", "renamed")
    claude.script = lambda _: shell("true")
    agent = lab.spawn()
    until(lambda: (row := lab.agent(agent))["state"] == "paused" and not row["pid"], "the hold")
    assert len(claude.requests) == 1 and lab.agent(agent)["tokens"] == claude.tokens()


def dialogues():
    return [ClaudeDialogue(), CodexDialogue("thread/start", {"cwd": "/", "config": {}})]


def test_a_line_that_never_ends_takes_bounded_memory():
    for dialogue in dialogues():
        for _ in range(40):
            assert dialogue.feed(b"x" * (1 << 20)) == []
        assert len(dialogue._line) <= LINE_BYTES_MAX + 1
        assert dialogue.feed(b"\n") == [ev.Notice("skipped a line that was too long")]


def test_a_codex_that_skips_the_gate_is_caught_headless_and_attached(tmp_path):
    _, headless = dialogues()
    started = {"method": "turn/started", "params": {"threadId": "t", "turn": {"id": "1"}}}
    used = {"method": "thread/tokenUsage/updated", "params": {"threadId": "t", "turnId": "1"}}
    assert headless.feed(f"{json.dumps(started)}\n{json.dumps(used)}\n".encode()) == [ev.UNGATED]

    attached = CodexTerminal(tmp_path, "t")
    attached.read_files()
    assert attached.news() == []
    record = {"session_id": "t", "thread_id": "t", "response_id": "r", "model": "m"}
    record["usage"] = {"input_tokens": 7, "output_tokens": 3}
    row = {"type": "token_usage_record", "timestamp": "2999-01-01T00:00:00Z", "payload": record}
    rollout = tmp_path / ".codex/sessions/2999/01/01/rollout-t.jsonl"
    rollout.parent.mkdir(parents=True)
    rollout.write_text(json.dumps(row) + "\n")
    attached.read_files()
    assert attached.news() == [ev.Metered({"m": Tokens(7, 3)}), ev.UNGATED]
