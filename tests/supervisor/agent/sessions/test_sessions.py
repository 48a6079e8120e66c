"""The real CLIs, started by hand, in the tree."""

import json

import pytest

from tests.support.lab import OPENLAB, until
from tests.support.messages_api import say, shell, steps, subagent
from tests.support.scans import holding
from tests.support.steering import until_saved


def wait_for(name):
    return shell(f"touch at-{name}; until [ -e {name} ]; do sleep 0.05; done")


def reach(lab, name):
    until((lab.root / f"at-{name}").exists, f"the session to reach {name}")


def test_a_session_joins_with_its_subagent_and_its_hooks_refuse(lab, model, cli):
    main = steps(
        shell("openlab person init --handle me; touch ran"),
        shell("cp .openlab/ledger.sqlite ran"),
        subagent("kid-task"),
        shell(
            f"until [ -e kid ]; do sleep 0.05; done; {' '.join(OPENLAB)} agent whoami --json > me"
        ),
        wait_for("end"),
    )
    kid = steps(shell("touch kid"))
    model.script = lambda request: (kid if "kid-task" in request.prompt else main)(request)
    process = cli.start("Go.")
    reach(lab, "end")
    until(lambda: lab.agents()[1]["state"] == "done")
    (lab.root / "end").touch()
    process.communicate()
    session, child = lab.agents()
    assert (session["state"], session["sandboxed"], session["flags"]) == ("done", False, ["BYPASS"])
    assert session["tokens"] == model.tokens() and session["spent_usd"] > 0
    assert "at-end" in session["last_action"] and "touch kid" in child["last_action"]
    assert (child["parent"], child["tokens"]["output"]) == (session["id"], 200)
    assert json.loads((lab.root / "me").read_text())["data"]["id"] == session["id"]
    assert not (lab.root / "ran").exists()
    assert "person-required" in model.requests[1].news and "protected" in model.requests[2].news

    model.script = steps()
    lab.ok("supervisor stop")
    cli.resume("More.")
    resumed, _ = lab.agents()
    assert (resumed["id"], resumed["tokens"]) == (session["id"], model.tokens())


def test_a_session_takes_btw_tell_pause_and_stop(lab, model, cli):
    model.script = steps(
        wait_for("a"), say("Heard.") + wait_for("b"), wait_for("c"), shell("touch x")
    )
    work = model.script
    model.script = lambda r: say("Aside.") if "side-question" in r.text else work(r)
    process = cli.start("Go.")
    reach(lab, "a")
    id_ = cli.row()["id"]
    until_saved(lab, None, "Go.")
    assert lab.ok("agent btw", id_, "side-question")["answer"] == "Aside."
    del model.requests[1:]
    lab.call("agent tell", id=id_, text="first-word")
    lab.call("agent pause", id=id_, reason="look")
    lab.call("agent tell", id=id_, text="second-word")
    lab.supervisor().kill()  # The hook starts another, which still holds it.
    (lab.root / "a").touch()
    until(lambda: lab.ok("supervisor status")["running"])
    assert cli.row()["state"] == "paused"
    counts = []
    lab.signed(
        f"agent resume {id_} --reason go", meanwhile=lambda: counts.append(len(model.requests))
    )
    assert counts == [1]
    (lab.root / "b").touch()
    reach(lab, "c")
    told = model.requests[-1].text
    assert told.count("-word") == 2 and told.index("first-word") < told.index("second-word")
    assert lab.call("agent stop", id=id_, reason="enough")["state"] == "stopped"
    (lab.root / "c").touch()
    process.communicate()
    assert len(model.requests) == 3 and cli.row()["flags"] == []
    until(lambda: cli.row()["tokens"] == model.tokens())
    assert len(lab.agents()) == 1


def test_a_budget_holds_a_session_until_it_is_raised(lab, model, cli):
    lab.configure(sessions={"tokens": 5000})
    model.script = steps(*(shell(f"echo {n}") for n in range(6)))
    process = cli.start("Go.")
    until(lambda: cli.row()["state"] == "exhausted")
    assert cli.row()["tokens"] == model.tokens() == {"input": 4000, "output": 400}
    assert "only a few more requests" in model.requests[-1].text
    if model.harness == "claude":
        process.communicate()
        assert "openlab agent budget" in cli.resume("A resumed session has no new budget.")
    assert len(model.requests) == 4
    lab.signed("agent budget", cli.row()["id"], "--tokens", 50_000, "--reason", "more")
    cli.resume("Go on.") if model.harness == "claude" else process.communicate()
    assert (cli.row()["state"], cli.row()["tokens"]) == ("done", model.tokens())
    assert len(model.requests) == 7


def test_a_message_wakes_an_idle_session_in_the_clis_own_interface(lab, model, cli):
    model.script = lambda request: say("Awake." if "knock" in request.text else "Resting.")
    cli.terminal("Hello.")
    until(lambda: cli.row()["summary"] == "Resting.")
    assert cli.row()["state"] == "idle"
    lab.call("agent tell", id=cli.row()["id"], text="/knock")
    until(lambda: cli.row()["summary"] == "Awake.")
    [message] = lab.call("agent messages", id=cli.row()["id"])["messages"]
    assert (message["state"], message["answer"]) == ("answered", "Awake.")
    assert max(request.text.count("/knock") for request in model.requests) == 1
    cli.close()
    until(lambda: cli.row()["reason"] == "its process has gone")


def test_more_messages_than_one_turn_may_be_prolonged_for_all_arrive(lab, model, cli):
    """Each is sent while the model writes what would be its turn's last words."""
    words = [f"word-{letter}" for letter in "abcdefghij"]
    unsent = words.copy()

    def script(request):
        if unsent and "Hello." in request.prompt:
            lab.call("agent tell", id=cli.row()["id"], text=unsent.pop(0))
        return say("The last." if words[-1] in request.text else "Noted.")

    model.script = script
    cli.terminal("Hello.")
    until(lambda: cli.row()["summary"] == "The last.")
    assert [word for request in model.requests for word in words if word in request.news] == words


@pytest.mark.parametrize("model", ["claude"], indirect=True)
def test_a_message_that_claude_code_will_not_wake_for_waits_for_the_next_prompt(lab, model, cli):
    def is_past_limit():
        return holding("wake limit reached", lab.home / ".claude/projects")

    model.script = lambda request: say(f"Answer {request.step}.")
    cli.terminal("Hello.")
    for turn in range(30):
        until(lambda turn=turn: is_past_limit() or cli.row()["summary"] == f"Answer {turn}.")
        if is_past_limit():
            break
        lab.call("agent tell", id=cli.row()["id"], text=f"word-{turn}.")
    *earlier, last = lab.call("agent messages", id=cli.row()["id"])["messages"]
    assert {message["state"] for message in earlier} == {"answered"}
    assert (last["state"], cli.row()["state"]) == ("queued", "idle")
    cli.close()
    cli.resume("Back again.")
    assert [r.text.count(last["text"]) for r in model.requests[-2:]] == [0, 1]


def test_a_session_with_no_budget_left_makes_no_request(lab, model, cli):
    lab.configure(limits={"daily_usd": 0})
    process = cli.start("Go.")
    until(lambda: cli.row()["state"] == "exhausted")
    if model.harness == "codex":  # Its first request is held, and its next prompt is refused.
        cli.close()
        cli.resume("Again.")
    process.communicate()
    assert "daily cap" in cli.row()["reason"] and model.requests == []


def test_a_broken_supervisor_locks_nobody_out_and_leaves_a_flag(lab, model, cli):
    ledger = lab.write(".openlab/ledger.sqlite", "This is no database.")
    model.script = steps(shell("touch worked"), shell("cp .openlab/ledger.sqlite copied"))
    cli.run("Go.")
    assert (lab.root / "worked").exists() and not (lab.root / "copied").exists()
    assert len(model.requests) == 3
    ledger.unlink()
    assert "GAP session" in lab.run("agent list").stdout
    lab.ok("supervisor start")
    until(lambda: cli.row()["state"] == "done")
    assert (cli.row()["flags"], cli.row()["tokens"]) == (["GAP"], model.tokens())
    assert "cannot be" in cli.row()["flag_reasons"]["GAP"]
