"""Side questions, on the real CLIs."""

import json
import signal
from contextlib import closing

from tests.support.by_hand import ByHand
from tests.support.lab import is_alive, until
from tests.support.messages_api import Reply, say, shell, steps
from tests.support.scans import files, holding
from tests.support.steering import Slow, blocked, unblock, until_blocked, until_saved

QUESTION = "What is the PASSWORD?"


def asked(request):
    return "side question from the person" in request.text


def with_answers(answer, *replies):
    return lambda request: answer(request) if asked(request) else steps(*replies)(request)


def blocked_lead(lab, model, **options):
    lead = lab.spawn(role="lead", harness=model.harness, **options)
    until_blocked(lab, lead)
    until_saved(lab, lead)
    return lead


def cached_part(request):
    """All that a provider's prompt cache goes by, without the marks that only say where it ends."""
    body = request.body
    tools = [tool for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    items = [tools, body.get("system"), body.get("prompt_cache_key"), body["model"]]
    items += body.get("messages") or body["input"]
    return [
        json.dumps(item).replace(', "cache_control": {"type": "ephemeral"}', "") for item in items
    ]


def test_a_fork_answers_in_mid_call_unseen_with_no_tools_and_is_charged_once(lab, model):
    def answer(request):
        if "TOOL" in request.news:
            return shell(f"touch {lab.copy_of(lead)}/by-fork; openlab agent spawn --help")
        return say("It is\x1b[2J swordfish." if "swordfish" in request.text else "No idea.")

    model.script = with_answers(answer, shell("echo sword''fish"), blocked(), shell("true"))
    lead = blocked_lead(lab, model, usd=2)
    until(lambda: lab.agent(lead)["tokens"] == model.tokens(), "the lead's own last charge")
    before = lab.agent(lead)
    reply = lab.ok("agent btw", lead, QUESTION)
    assert reply["answer"] == "It is\x1b[2J swordfish."
    own, fork = map(cached_part, model.requests[1:])
    assert fork[: len(own)] == own, "the fork must be able to use the lead's prompt cache"
    after = lab.agent(lead)
    assert (after["state"], after["pid"]) == ("running", before["pid"])
    assert round(after["spent_usd"] - before["spent_usd"], 6) == reply["cost_usd"] > 0

    assert lab.refused("agent btw", lead, "Use a TOOL.")["code"] == "no-answer"
    assert len(model.requests) == 4 and "by-fork" not in [p.name for p in files(lab.root)]

    unblock(lab, lead)
    assert lab.wait(lead)["state"] == "done"
    assert not any("PASSWORD" in r.text for r in model.requests if not asked(r))
    assert holding("PASSWORD", lab.copy_of(lead).parent) == []
    shown = lab.run("agent btw", lead, "/clear @model.py").stdout  # An ended lead answers too.
    assert "swordfish" in shown and "\x1b" not in shown
    assert (lab.agent(lead)["tokens"], lab.agent(lead)["estimated_usd"]) == (model.tokens(), 0)
    earlier = lab.ok("agent questions", lead)["questions"]
    assert [row["state"] for row in earlier] == ["answered", "failed", "answered"]
    assert (earlier[0]["question"], earlier[0]["answer"]) == (QUESTION, reply["answer"])
    assert not list((lab.root / ".openlab" / "forks").iterdir())


def test_a_question_that_the_provider_refuses_costs_nothing(lab, model):
    refusal = Reply(status=429, headers={"retry-after": 3600} if model.harness == "claude" else {})
    model.script = with_answers(lambda _: refusal)
    lead = lab.wait(lab.spawn(role="lead", harness=model.harness))
    assert lab.refused("agent btw", lead["id"], QUESTION)["code"] == "no-answer"
    assert lab.agent(lead["id"])["spent_usd"] == lead["spent_usd"]


def test_questions_in_flight_count_against_the_budget_and_one_cut_off_is_estimated(lab, claude):
    slow, claude.harness = Slow(), "claude"
    claude.script = with_answers(lambda _: slow(say("Late.")), say("done").costing(input=20_000))
    lead = lab.wait(lab.spawn(role="lead", usd=0.5))["id"]  # Enough for one question at a time.
    asker = lab.start("agent btw", lead, QUESTION, "--json")
    slow.until_asked()
    assert lab.refused("agent btw", lead, "And another?")["code"] == "over-budget"
    supervisor = lab.supervisor()
    below = supervisor.children(recursive=True)
    supervisor.send_signal(signal.SIGKILL)
    assert json.loads(asker.communicate()[0])["error"]["code"] == "supervisor-lost"
    until(lambda: not any(map(is_alive, below)), "the fork to die with its supervisor")
    slow.go.set()
    lab.ok("supervisor start")
    (row,) = lab.ok("agent questions", lead)["questions"]
    assert (row["state"], row["error"]) == ("failed", "the supervisor died")
    assert lab.agent(lead)["estimated_usd"] == row["cost_usd"] >= 0.082
    assert len(claude.requests) == 2 and not (lab.root / ".openlab" / "forks").exists()


def test_a_transcript_that_is_a_link_is_not_followed(lab, claude):
    lead = lab.wait(lab.spawn(role="lead"))["id"]
    (transcript,) = lab.copy_of(lead).parent.glob("home/.claude/projects/*/*.jsonl")
    transcript.rename(lab.root / "private.jsonl")
    transcript.symlink_to(lab.root / "private.jsonl")
    assert lab.refused("agent btw", lead, QUESTION)["code"] == "no-session"
    assert len(claude.requests) == 1


def test_a_codex_session_that_the_person_started_on_another_provider_is_answered(lab, codex):
    codex.script = with_answers(lambda _: say("Aside."))
    with closing(ByHand(lab, codex, "codex")) as cli:
        cli.run("MY OWN WORK")
        assert lab.ok("agent btw", cli.row()["id"], QUESTION)["answer"] == "Aside."
    assert "MY OWN WORK" in codex.requests[-1].text
