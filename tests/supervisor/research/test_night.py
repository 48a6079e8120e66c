"""Timers, on a mock clock."""

import itertools

import pytest
import trio

from openlab.errors import Refusal
from openlab.ledger.nodes import Entry
from openlab.supervisor.agent import deadlines
from tests.support.night import EVENING, HOUR, MINUTE, REQUEST_USD, Crash, hangs, works


async def listens(me):
    await me.request()


async def loops(me):
    while True:
        await me.step(MINUTE - 2, "make test")


async def crashes(me):
    """Once an hour until three in the morning, and from then on at once."""
    for _ in range(6 if trio.current_time() < 5 * HOUR else 0):
        await me.step(10 * MINUTE)
    raise Crash


async def asks(me):
    if "Your task" in "".join(await me.request()):
        await me.night.ok("inbox request", me.agent.id, about="question", text="Which way?")


def test_a_whole_night(night):
    async def story():
        async with night.supervised() as supervisor:
            lead = await night.spawn(listens, usd=60)
            until = deadlines.parse("07:00", "UTC", night.wall())
            supervisor.ledger.append(Entry("deadline", lead, {"limits": {lead: {"until": until}}}))
            steady, looper, hung, crasher = [
                await night.spawn(script, lead, usd=10, minutes=minutes)
                for script, minutes in ((works, None), (loops, 60), (hangs, 60), (crashes, None))
            ]
            poor = await night.spawn(works, lead, usd=1)
            timed = await night.spawn(works, lead, usd=10, minutes=250)
            asker = await night.spawn(asks, lead, usd=1)
            await trio.sleep_until(65 * MINUTE)
            await night.ok("agent pause", id=timed, reason="Supper")
            await trio.sleep_until(95 * MINUTE)
            await night.ok("agent resume", id=timed, reason="Fed")
            await trio.sleep_until(4 * HOUR + 5 * MINUTE)
            await night.ok("agent tell", id=lead, text="Good night.")
        await trio.sleep_until(4 * HOUR + 45 * MINUTE)
        async with night.supervised() as supervisor:
            await trio.sleep_until(9 * HOUR - 1)
            flags = {id_: night.row(id_)["flags"] for id_ in (lead, steady, looper, hung, asker)}
            await trio.sleep_until(9 * HOUR + 10)
            assert not supervisor.agents.runners

            assert flags == {
                lead: [],
                steady: [],
                asker: ["WAITING"],
                looper: ["LOOP", "WAITING"],
                hung: ["STUCK", "WAITING"],
            }
            for id_ in (lead, steady, looper, hung, asker):
                assert night.row(id_)["state"] == "stopped"
            assert "07:00" in night.row(lead)["reason"] and max(night.bill)[0] < 9 * HOUR
            assert night.told(steady, "Your task") == [0]
            assert night.told(steady, "resumed") == night.told(lead, "Good night.") == [285]

            # A nudge, then the lead, then a pause, which saves the rest of their minutes.
            for id_, flagged in ((looper, 5), (hung, 15)):
                assert night.minutes_of("message", id_, about="nudge") == [flagged]
                assert night.told(lead, f"{id_} is getting nowhere") == [flagged + 5]
                assert night.minutes_of("pause", id_) == [flagged + 10]
                assert max(night.requests_of(id_)) < (flagged + 10) * MINUTE + 2

            # Rare crashes cost a second each. The fourth in ten minutes is the last.
            crashed = [node.at for node in supervisor.ledger.nodes("crash", crasher)]
            gaps = [round(b - a) for a, b in itertools.pairwise(crashed)]
            assert len(crashed) == 8 and min(gaps[:4]) > HOUR and gaps[4:] == [2, 3, 5]
            assert len(night.told(lead, f"{crasher} has ended: failed")) == 1

            assert (night.row(poor)["state"], night.row(poor)["spent_usd"]) == ("exhausted", 1)
            assert len(night.told(poor, "only a few more requests")) == 1
            # Neither the pause of 30 minutes nor the outage of 40 counts towards its 250.
            assert night.minutes_of("state", timed, state="exhausted") == [320]
            assert not [at for at in night.requests_of(timed) if 65 * MINUTE < at < 95 * MINUTE]

            row = night.row(lead)
            assert row["spent_usd"] == pytest.approx(len(night.bill) * REQUEST_USD)
            assert len(night.requests_of(lead)) == 7, "its task, and six messages"

    night.run(story)


def test_the_daily_cap_holds_across_trees_and_midnight(night):
    night.configure("[limits]\ndaily_usd = 3.0\n")

    async def story():
        async with night.supervised():
            first, second = await night.spawn(works), await night.spawn(works)
            await trio.sleep_until(3 * HOUR)
            assert len(night.bill) == 30 and max(night.bill)[0] > 2 * HOUR
            assert all("daily cap" in night.row(id_)["reason"] for id_ in (first, second))
            third = await night.spawn(works)
            await trio.sleep(MINUTE)
            assert night.row(third)["state"] == "exhausted" and len(night.bill) == 30
        night.wall_ahead_s = 21.5 * HOUR  # The first half hour's six requests no longer count.
        async with night.supervised():
            everyone = await night.answer("agent resume", all=True, reason="A new day")
            assert everyone["error"]["code"] == "not-paused"
            await night.ok("agent resume", id=first, reason="A new day")
            await trio.sleep(45 * MINUTE)
            assert night.row(first)["state"] == "running" and len(night.bill) == 35
            night.configure("[limits]\ndaily_usd = 1.25\n")
            await trio.sleep(10 * MINUTE)
            assert night.row(first)["state"] == "exhausted" and len(night.bill) == 35

    night.run(story)


def test_a_suspend_costs_no_minutes_and_flags_nobody(night):
    async def story():
        async with night.supervised():
            agent = await night.spawn(works, minutes=30)
            await trio.sleep(5 * MINUTE)
            night.wall_ahead_s = 8 * HOUR
            await trio.sleep(24 * MINUTE)
            assert night.row(agent)["state"] == "running" and not night.minutes_of("flag", agent)
            await trio.sleep(2 * MINUTE)
            assert night.row(agent)["state"] == "exhausted"
            await night.ok("agent budget", id=agent, minutes=50, reason="More")
            await trio.sleep(19 * MINUTE)
            assert night.row(agent)["state"] == "running"
            await trio.sleep(2 * MINUTE)
            assert "50 minutes" in night.row(agent)["reason"]

    night.run(story)


@pytest.mark.parametrize("hours", [8, -8])
def test_a_changed_clock_costs_no_minutes_though_the_supervisor_then_dies(night, hours):
    async def story():
        async with night.supervised():
            agent = await night.spawn(works, minutes=30)
            await trio.sleep(5 * MINUTE)
            night.wall_ahead_s = hours * HOUR
            await trio.sleep(5 * MINUTE)
            await night.spawn(works)  # Minutes are counted up to the last node.
        async with night.supervised():
            await trio.sleep(18 * MINUTE)
            assert night.row(agent)["state"] == "running" and not night.minutes_of("flag", agent)
            await trio.sleep(5 * MINUTE)
            assert night.row(agent)["state"] == "exhausted"

    night.run(story)


def test_a_lead_moves_what_was_not_spent_but_never_past_its_cap(night):
    async def story():
        async with night.supervised():
            lead = await night.spawn(hangs, usd=3.1)
            thrifty, poor = await night.spawn(listens, lead, 2), await night.spawn(works, lead, 0.5)
            night.configure("[flags]\nstuck_minutes = 1000\n")
            await trio.sleep(HOUR)
            assert [night.row(id_)["state"] for id_ in (thrifty, poor)] == ["done", "exhausted"]
            for caller, code in ((lead, "over-budget"), (None, "not-allowed")):
                refused = await night.answer("agent grant", caller, id=poor, budget_usd=2.91)
                assert refused["error"]["code"] == code
            refused = await night.answer("agent grant", lead, id=lead, budget_usd=9)
            assert refused["error"]["code"] == "not-allowed"
            assert (night.row(poor)["state"], night.row(poor)["budget_usd"]) == ("exhausted", 0.5)
            await night.ok("agent grant", lead, id=poor, budget_usd=2.9)
            await trio.sleep(5 * HOUR)
            assert night.row(poor)["spent_usd"] == 2.9
            assert night.row(lead)["spent_usd"] == night.row(lead)["budget_usd"] == 3.1

    night.run(story)


def test_a_pause_of_days_gives_up_the_process_and_loses_nothing(night):
    async def story():
        async with night.supervised():
            agent = await night.spawn(works)
            await trio.sleep(MINUTE)
            await night.ok("agent pause", id=agent, reason="Holiday")
            night.wall_ahead_s = 25 * HOUR
            await trio.sleep(MINUTE)
            assert (night.row(agent)["state"], night.row(agent)["pid"]) == ("paused", None)
            await night.ok("agent resume", id=agent, reason="Back")
            await trio.sleep(MINUTE)
            assert night.told(agent, "resumed") == [2] and len(night.bill) == 2

    night.run(story)


def test_nobody_who_only_waits_holds_up_the_queue(night):
    night.configure("[limits]\nagents = 1\n")

    async def story():
        async with night.supervised():
            lead = await night.spawn(listens)
            _, looper, last = [await night.spawn(each, lead, 9) for each in (asks, loops, works)]
            await trio.sleep(MINUTE)
        async with night.supervised():
            await trio.sleep_until(20 * MINUTE)
            (paused_at,) = night.minutes_of("pause", looper)
            assert night.told(last, "Your task") == [paused_at] == [16]

    night.run(story)


async def retests(runner):
    await trio.sleep(HOUR)
    return True


def test_a_lead_is_not_nudged_or_paused_for_its_last_steps_while_results_are_retested(night):
    async def repeats_and_ends(me):
        for _ in range(5):
            await me.step(0.5, "make test")

    async def story():
        async with night.supervised() as supervisor:
            supervisor.agents.work.confirm = retests
            lead = await night.spawn(repeats_and_ends)
            await trio.sleep(HOUR + MINUTE)
            assert night.minutes_of("state", lead, state="done") == [60]
            assert not night.minutes_of("message", lead, about="nudge")
            assert not night.minutes_of("flag", lead) + night.minutes_of("pause", lead)

    night.run(story)


def test_flags_clear_when_they_no_longer_hold(night):
    night.configure("[flags]\nstuck_minutes = 2\nloop_repeats = 3\nbypass_minutes = 10\n")

    async def errs(me):
        await me.step(3 * MINUTE)
        for command in ("ls", "ls", "ls", "sbatch job.sh"):
            await me.step(MINUTE, command)
        while True:
            await me.step(MINUTE)

    async def story():
        async with night.supervised():
            agent, seen = await night.spawn(errs), []
            for minute in (1, 2.5, 3.5, 6.5, 7.5, 17):
                await trio.sleep_until(minute * MINUTE)
                seen.append(night.row(agent)["flags"])
            assert seen == [[], ["STUCK"], [], ["BYPASS", "LOOP"], ["BYPASS"], []]
            assert night.row(agent)["state"] == "running" and night.told(agent, "nowhere") == [3, 7]

    night.run(story)


@pytest.mark.parametrize(
    ("text", "zone", "hours"),
    [
        ("07:00", "UTC", 9),
        ("22:00", "UTC", 24),
        (" 23:30", "UTC", 1.5),
        ("7:00", "JST-9", 24),
        ("2030-03-19T07:00", "UTC", 33),
        ("2030-03-18 07:00+02:00", "JST-9", 7),
        ("07:00", "XST0XDT,M3.3.1/1,M10.5.0", 8),  # The clocks go forward that night.
    ],
)
def test_until_is_the_next_such_time_on_the_persons_clock(text, zone, hours):
    assert deadlines.parse(text, zone, EVENING)["at"] == EVENING + hours * HOUR


@pytest.mark.parametrize("text", ["7am", "25:00", "07:60", "2020-01-01T07:00", "9999999-01-01"])
def test_until_refuses_what_is_no_future_time(text):
    with pytest.raises(Refusal, match="such as 07:00"):
        deadlines.parse(text, None, EVENING)
