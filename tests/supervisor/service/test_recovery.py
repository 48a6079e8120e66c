"""The death of the supervisor, and of agents."""

import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from openlab import wire
from openlab.ledger.gate import Ledger
from openlab.ledger.nodes import Entry
from openlab.sandbox.compute import local
from tests.support.lab import CLIS, is_alive, kill, until
from tests.support.messages_api import lab as tool
from tests.support.messages_api import say, shell, steps
from tests.support.realistic import list_price
from tests.support.scans import holding, matching
from tests.support.steering import (
    Slow,
    blocked,
    log_of,
    unblock,
    until_blocked,
    until_saved,
    until_state,
)
from tests.support.studies import QUICK_MODEL, quick_proposal

RESUMED = "You have been resumed"


def processes_of(lab):
    tops = [psutil.Process(row["pid"]) for row in lab.agents() if row["pid"]]
    return [each for top in tops for each in (top, *top.children(recursive=True))]


def keeper_of(supervisor):
    def find():
        for child in supervisor.children():
            with suppress(psutil.Error):
                if "openlab.supervisor.service.keeper" in child.cmdline():
                    return child
        return None

    return until(find, "the keeper")


def next_supervisor(lab, dead):
    """Nobody but the keeper starts it."""
    until(lambda: not is_alive(dead))
    until(lambda: wire.connect(str(lab.root)), "the next supervisor").close()
    return lab.supervisor()


def power_cut(lab):
    supervisor = lab.supervisor()
    keeper, processes = keeper_of(supervisor), processes_of(lab)
    supervisor.suspend()
    keeper.kill()
    supervisor.kill()
    until(lambda: not any(map(is_alive, [supervisor, keeper, *processes])))


def spawn_child(task):
    return tool("agent_spawn", role="researcher", task=task, budget_usd=0.5)


def test_after_kill_9_the_keeper_has_the_tree_resumed_as_it_was(lab, model):
    if model.harness == "claude":  # Then it outlives its supervisor by a moment.
        lab.have_no_sandbox()
    late = Slow()

    def script(request):
        if RESUMED in request.text:
            return say(f"I remember: {request.results[0].strip()}")
        if "WORKER" in request.prompt:
            if request.step == 1:
                return late(blocked().costing(input=1021))
            return shell("echo the first st''ep")
        if "HELD" in request.prompt:
            return shell("echo held") if request.step == 0 else blocked()
        ask = tool("inbox_request", about="question", text="Why?")
        return steps(spawn_child("WORKER"), spawn_child("HELD"), ask)(request)

    model.script = script
    lead = lab.spawn(role="lead", harness=model.harness, usd=2, flags="--minutes 60")
    until_state(lab, lead, "idle")
    _, worker, held = (row["id"] for row in lab.agents())
    until_blocked(lab, held)
    until_saved(lab, held)
    late.until_asked()
    until_saved(lab, worker, "the first step")
    lab.call("agent pause", id=lead, reason="Night")
    lab.signed("agent resume --reason Only", worker)
    unblock(lab, held)
    until(lambda: len(log_of(lab, held, "returned")) == 2, "it to wait at the gateway")
    lab.call("agent tell", id=lead, text="Queued before the crash.")
    supervisor, processes = lab.supervisor(), processes_of(lab)
    keeper = keeper_of(supervisor)
    keeper.kill()
    until(lambda: keeper_of(supervisor) != keeper, "the keeper to be replaced")

    asked = len(model.requests)
    supervisor.kill()
    late.go.set()  # The provider bills this reply, which nobody is left to read.
    until(lambda: any(reply.input == 1021 for reply in model.bill))
    (unread,) = [reply for reply in model.bill if reply.input == 1021]
    model.bill.remove(unread)
    next_supervisor(lab, supervisor)
    assert not any(map(is_alive, processes))
    assert lab.wait(worker)["summary"] == "I remember: the first step"
    assert len(model.requests) == asked + 1
    assert [row["state"] for row in lab.agents()] == ["paused", "done", "paused"]
    assert lab.agent(lead)["tokens"] == model.tokens()
    assert lab.agent(worker)["estimated_usd"] == lab.agent(lead)["estimated_usd"]
    assert lab.agent(worker)["estimated_usd"] >= list_price([unread], model.harness)

    (request,) = lab.ok("inbox")["requests"]
    lab.signed("inbox decide --answer Because", request["id"])
    lab.signed("agent resume --reason Morning", lead)
    row = lab.wait(lead)
    assert (row["state"], row["tokens"]) == ("done", model.tokens())
    assert lab.agent(held)["summary"] == "I remember: held"
    heard = model.requests[-1].text
    assert heard.count("Queued before the crash.") == heard.count("Because") == 1
    assert heard.count("has ended: done") == 2 and len(lab.nodes("outage")) == 1
    lab.ok("study verify")


def test_a_key_that_is_never_on_disk_outlives_a_crash_but_not_a_reboot(lab, claude):
    settings = {"env": {"ANTHROPIC_BASE_URL": claude.url}, "pass_env": ["ANTHROPIC_API_KEY"]}
    lab.configure(harness={"claude": {"command": [str(CLIS / "claude")], **settings}})
    lab.env["ANTHROPIC_API_KEY"] = "only-in-memory"
    slow = Slow()

    def script(request):
        if RESUMED in request.text and not slow.asked.is_set():
            return slow(say("Never heard."))
        return say("Finished.") if RESUMED in request.text else blocked()

    claude.script = script
    agent = lab.spawn()
    until_blocked(lab, agent)
    until_saved(lab, agent)
    supervisor = lab.supervisor()
    keeper_of(supervisor)
    supervisor.kill()
    slow.until_asked()
    assert claude.requests[-1].headers["x-api-key"] == "only-in-memory"

    power_cut(lab)
    slow.go.set()
    copy = lab.root.with_name("copy")
    subprocess.run(["cp", "-a", lab.root, copy], check=True)
    lab.ok("supervisor start --root", copy)
    assert "this may be a copy" in lab.ok("agent list --root", copy)["agents"][0]["reason"]
    lab.ok("supervisor stop --root", copy)

    lab.ok("supervisor start")
    row = lab.agent(agent)
    assert (row["state"], row["flags"], row["pid"]) == ("waiting", ["WAITING"], None)
    assert "$ANTHROPIC_API_KEY" in row["reason"] and len(claude.requests) == 2
    assert row["estimated_usd"] > 0, "the request that was cut off"
    lab.signed("agent resume --reason Booted", agent)
    row = lab.wait(agent)
    assert (row["summary"], row["flags"]) == ("Finished.", [])
    lab.ok("supervisor stop")
    assert holding("only-in-memory", lab.root) == []


def test_a_run_goes_on_after_a_shutdown_and_counts_each_trial_once(lab):
    lab.root = lab.root.rename(lab.root.with_name('50% of "$HOME" é'))
    quick_proposal(lab)
    wait = "open('/tmp/here', 'w')\nwhile os.path.exists('/tmp/here'): time.sleep(0.05)"
    lab.signed("propose approve s --reason Tonight")
    lab.write("s/model.py", f"import os, time\n{wait}\n{QUICK_MODEL}")
    lab.ok("propose execute s --detach")

    def held():
        return matching(lab.root, ".openlab/jobs/**/steps/*/tmp/here")

    until(held)
    supervisor, processes = lab.supervisor(), processes_of(lab)
    keeper = keeper_of(supervisor)
    supervisor.terminate()
    until(lambda: not any(map(is_alive, [supervisor, keeper, *processes])))
    local.warden_of(held()[0].parents[3]).terminate()  # Any other trial outlives this shutdown.
    listed = lab.ok("agent list")
    assert not listed["supervised"] and {row["state"] for row in listed["agents"]} == {"waiting"}

    unit = lab.ok("supervisor install")
    assert lab.ok("supervisor install") == unit
    wanted = lab.home / ".config/systemd/user/default.target.wants" / unit["unit"]
    start = next(line for line in wanted.read_text().splitlines() if line.startswith("ExecStart="))
    words = [unquoted(word) for word in start.split('"')[1::2]]
    subprocess.run(["/usr/bin/env", *words], env={"HOME": str(lab.home)}, cwd="/", check=True)
    until(lambda: [path.unlink() for path in held()] == [] and lab.agents()[0]["ended_at"])
    status = lab.ok("propose status s")
    assert (status["state"], [b["trials"] for b in status["branches"]]) == ("finished", [2, 1])
    assert len(lab.nodes("result")) == 3 and not lab.nodes("outage")
    assert {node.data["refunded"] for node in lab.nodes("failure")} == {True}
    lab.ok("supervisor install --remove")
    assert not [path for path in (lab.home / ".config/systemd").rglob("*") if not path.is_dir()]


def unquoted(word):
    assert "%" not in word.replace("%%", "") and "$" not in word.replace("$$", "")
    raw = word.replace("%%", "%").replace("$$", "$").encode().decode("unicode_escape")
    return raw.encode("latin-1").decode()


def test_a_crashed_agent_is_resumed_until_it_has_crashed_too_often(lab, model):
    lab.configure(limits={"restarts": 1})

    def script(request):
        if "GRANDCHILD" in request.prompt:
            return blocked()
        if "CHILD" in request.prompt:
            if RESUMED in request.text:
                return blocked("again")
            below = tool("agent_spawn", role="reviewer", task="GRANDCHILD", budget_usd=0.2)
            return steps(below, blocked())(request)
        return steps(spawn_child("CHILD"))(request)

    model.script = script
    lead = lab.spawn(role="lead", harness=model.harness)
    until(lambda: len(lab.agents()) == 3)
    _, child, grandchild = (row["id"] for row in lab.agents())
    until_blocked(lab, grandchild)
    until_blocked(lab, child)
    until_saved(lab, child)
    os.kill(lab.agent(child)["pid"], signal.SIGKILL)
    until_blocked(lab, child, "again")
    assert grandchild in model.requests[-1].results[0], "it is in its own session"
    assert lab.agent(grandchild)["state"] == "running"
    processes = processes_of(lab)
    os.kill(lab.agent(child)["pid"], signal.SIGKILL)
    row = lab.wait(lead)
    assert [a["state"] for a in lab.agents()] == ["done", "failed", "stopped"]
    assert "has ended: failed, it crashed too often" in model.requests[-1].news
    assert row["tokens"] == model.tokens() and not any(map(is_alive, processes))


def tear(session, words):
    """Cut short each line with those words, as a full disk does. Claude Code's queue keeps them."""
    lines = session.read_text().splitlines()
    torn = (
        line[:40] if words in line and "queue-operation" not in line else line for line in lines
    )
    session.write_text("\n".join(torn) + "\n")


@pytest.mark.parametrize("lost", ["<second>", "<task>", "the file"])
def test_a_message_that_a_killed_cli_had_not_saved_is_given_again(lab, model, lost):
    def script(request):
        if RESUMED in request.text or request.step > 2:
            return say("Finished.")
        return blocked(("one", "two", "three")[request.step])

    model.script = script
    agent = lab.spawn("<task>", harness=model.harness)
    for step, text in (("one", "<first>"), ("two", "<second>")):
        until_blocked(lab, agent, step)
        lab.call("agent tell", id=agent, text=text)
        unblock(lab, agent, step)
    until_blocked(lab, agent, "three")
    until(lambda: "<second>" in model.requests[-1].text)
    home = lab.copy_of(agent).parent / "home"
    (session,) = (
        *home.glob(".claude/projects/*/*.jsonl"),
        *home.glob(".codex/sessions/**/*.jsonl"),
    )
    until_saved(lab, agent, "at-three")
    processes = processes_of(lab)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
    session.unlink() if lost == "the file" else tear(session, lost)
    unblock(lab, agent, "three")  # It may repeat that step before it hears that it was resumed.
    for process in processes:
        kill(process)

    assert lab.wait(agent)["state"] == "done"
    heard = model.requests[-1].text
    assert all(words in heard for words in ("<task>", "<first>", "<second>"))
    assert heard.count(lost if lost != "the file" else "<task>") == 1
    assert "your saved session lacked this" in heard


def test_recovery_ends_leftovers_and_never_signals_a_pid_from_the_record(lab, claude):
    lab.configure(limits={"restarts": 0})
    claude.script = lambda request: blocked()
    agent = lab.spawn()
    until_blocked(lab, agent)
    socket = psutil.Process(lab.agent(agent)["pid"]).environ()[wire.AGENT_SOCKET]
    power_cut(lab)
    stranger = subprocess.Popen(["sleep", "1000"])
    leftover = subprocess.Popen(["sleep", "1000"], env={wire.AGENT_SOCKET: socket})
    try:
        lab.has_forged_nodes = True
        ledger = Ledger(lab.root / ".openlab/ledger.sqlite", {"state": []})
        ledger.append(Entry("state", agent, {"state": "running", "pid": stranger.pid}))
        ledger.close()
        lab.ok("supervisor start")
        assert (leftover.poll(), stranger.poll()) == (-signal.SIGKILL, None)
        row = lab.agent(agent)
        assert (row["state"], row["flags"]) == ("paused", ["WAITING"])
        assert "the supervisor keeps dying" in row["reason"]
        power_cut(lab)
        lab.ok("supervisor stop")
        assert lab.ok("agent list")["agents"][0]["state"] == "stopped"
        assert stranger.poll() is None and len(claude.requests) == 1
    finally:
        for process in (stranger, leftover):
            process.kill()
            process.wait()
