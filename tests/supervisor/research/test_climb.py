"""A night that climbs, on the real CLIs."""

import itertools
import time

import pytest

from openlab.ledger.gate import Ledger
from openlab.supervisor.tree.nodes import STATE
from tests.agents.test_provider import plan
from tests.support import climber
from tests.support.lab import kill, until
from tests.support.messages_api import Reply, say, shell
from tests.support.messages_api import lab as tool
from tests.support.realistic import Realistic, list_price


def own_messages(lab, agent, about):
    return [n for n in lab.nodes("message") if (n.topic, n.data["about"]) == (agent["id"], about)]


def test_200_trials_go_through_fresh_starts_a_kill_and_a_limit_to_a_confirmed_winner(lab, model):
    billed, limited = Realistic(climber.script, misses=0.02), []

    def script(request):
        if len(model.requests) > 200 and not limited:
            limited.append(reset := int(time.time()) + 2)
            error = {"type": "usage_limit_reached", "resets_at": reset}
            return Reply(status=429, headers=plan(model, 100, reset), error=error)
        return billed(request)

    model.script = script
    flags = "--trials 222 --budget-usd 60"
    climber.propose(lab, model.harness, flags, plateau_trials=8, context_tokens=30_000)
    lab.signed("propose approve o --reason Tonight")
    lab.ok("propose execute o --detach")
    until(lambda: len(model.requests) > 20)
    kill(lab.supervisor())
    status = lab.ok("propose execute o")

    lead, *climbers, reviewer = lab.agents()
    assert status["state"] == "finished" and limited
    assert [row["state"] for row in climbers] == ["done"] * 3
    assert sum(row["trials"] for row in climbers) == 200 < lead["trials"]
    assert list_price(model.bill, model.harness) <= lead["spent_usd"] + 0.01 < 60
    [judged] = status["hypotheses"]
    assert (judged["verdict"], judged["evidence"]) == ("supported", "reserve")
    assert judged["score"]["value"] < judged["baseline"]["value"] / 2  # Its steps are random.
    assert reviewer["role"] == "reviewer" and status["objections"][0]["by"] == reviewer["id"]

    asked = [request for request in model.requests if ", a climber." in request.prompt]
    contexts = [r.input + r.cache_read + r.cache_write + r.cache_write_1h for r in model.bill]
    assert max(contexts) < 30_000 + 8000, "a round's limit, and its last words"
    assert all(len(own_messages(lab, row, "task")) > 1 for row in climbers)
    assert all(climber.PROGRAM in request.system for request in asked)
    fresh = [request for request in asked if "You take over" in request.prompt]
    assert all(request.prompt.count(", a climber.") == 1 for request in fresh)
    assert "with another seed" in asked[0].prompt and "time series" not in asked[0].text
    assert "Do not go past 8." in fresh[-1].prompt
    assert any("New best of `" in request.news for request in asked)
    assert any("Note by" in result for request in asked for result in request.results)

    trials = {node.id: node.data for node in lab.nodes("trial")}
    for trial in trials.values():
        before = trials[trial["parent"]]["params"] if trial["parent"] else {"b": 0, "c": 0}
        changed = {key for key in before if trial["params"][key] != before[key]}
        assert changed <= {trial["about"][0]}
    lab.ok("study verify o")


def test_a_quitter_is_woken_within_bounds_and_others_get_what_it_leaves(lab, claude):
    def script(request):
        if "the branch `method`" in request.prompt:
            return say("No idea.") if request.step else tool("study_run", name="o", set=["b=-1"])
        if "the branch `inputs`" in request.prompt:
            until(lambda: lab.nodes("transfer"))
        return climber.script(request)

    claude.script = script
    climber.propose(lab, "claude", "--trials 8 --agents 2 --budget-usd 10", context_tokens=1)
    lab.signed("propose approve o --reason Tonight")
    status = lab.ok("propose execute o")
    quitter, heir = (lab.agent(branch["agent"]) for branch in status["branches"])
    assert (quitter["trials"], heir["trials"]) == (1, 7) and "ran no trial" in quitter["reason"]
    assert [len(own_messages(lab, quitter, about)) for about in ("task", "wake")] == [2, 4]
    assert heir["budget_usd"] == pytest.approx(8 - quitter["spent_usd"])
    assert status["branches"][1]["budget_trials"] == 7
    rounds = own_messages(lab, heir, "task")
    assert len(rounds) == 3 and "grown dear" in rounds[1].data["text"]
    numbers = [n.seq for n in lab.nodes("trial") if n.data["agent"] == heir["id"]]
    assert all(sum(a.seq < n < b.seq for n in numbers) == 3 for a, b in itertools.pairwise(rounds))


def skip_ahead(lab, seconds_left):
    """The supervisor dies, and the next one finds that the night is nearly over."""
    lead = lab.nodes("agent")[0]
    kill(lab.supervisor())
    clock = (lead.data["minutes"] * 60 - seconds_left, False)
    ledger = Ledger(lab.root / ".openlab/ledger.sqlite", {"state": []})
    ledger.append(STATE.entry(lead.id, {"state": "idle", "clock": clock}))
    ledger.close()


def night_of_two_trials(lab, claude, seconds_a_search_run):
    """Returns the minutes that the climber was told it had left, after each. The second wins."""

    def script(request):
        if ", a climber." not in request.prompt:
            return climber.script(request)
        if request.step < 2:
            return tool("study_run", name="o", set=[f"b=-{request.step + 1}"])
        told[:] = [climber.parsed(each)["data"]["left"]["minutes"] for each in request.results[:2]]
        return shell("sleep 1000")

    claude.script, told = script, []
    climber.propose(lab, "claude", "--trials 100 --agents 1 --budget-usd 60 --minutes 60")
    is_slow = "float(given['b']) == -2 and int(os.environ['OPENLAB_SEED']) < 1 << 20"
    nap = f"import time; time.sleep({seconds_a_search_run} * ({is_slow}))\n"
    lab.write("solve.py", climber.SOLVE + nap)
    lab.signed("propose approve o --reason Tonight")
    lab.ok("propose execute o --detach")
    return until(lambda: told)


def raced(lab):
    return {node.data["of"] for node in lab.nodes("repeat")} & {n.id for n in lab.nodes("result")}


def test_a_night_whose_minutes_run_out_still_ends_in_a_race_and_a_verdict(lab, claude):
    night_of_two_trials(lab, claude, 0)
    skip_ahead(lab, seconds_left=120)
    status = lab.ok("propose execute o")
    [judged], [branch] = status["hypotheses"], status["branches"]
    assert "minutes has passed" in status["reason"] and branch["trials"] == len(raced(lab)) == 2
    assert (judged["verdict"], judged["evidence"]) == ("supported", "reserve")


def test_a_slow_winner_ends_the_search_sooner_and_its_race_gives_way_to_its_retest(lab, claude):
    before, after = night_of_two_trials(lab, claude, 3)
    assert (before - after) * 60 > (3 * 2 + 5) * 3, "three racers on two seeds, and its retest"
    skip_ahead(lab, seconds_left=80)
    [judged] = lab.ok("propose execute o")["hypotheses"]
    assert (judged["verdict"], judged["evidence"]) == ("supported", "reserve") and not raced(lab)
