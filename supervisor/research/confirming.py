"""The end of a tree's search: each hypothesis's best results are raced, and the winner is retested.

No agent takes part, and no trial is spent. It has the time that was kept back for it. What does not
fit in that, or is stopped, waits for the person's `study repeat`.
"""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass

import trio

from openlab.errors import Refusal
from openlab.ledger.nodes import SUPERVISOR, Node
from openlab.ledger.record import Record
from openlab.sandbox.compute.local import Local
from openlab.settings import LOCAL
from openlab.studies.looks import retests as counted
from openlab.studies.nodes import CLAIM, RESULT, TRIAL, ResultData
from openlab.studies.plans import seal
from openlab.studies.proposals import climbs, hypotheses
from openlab.studies.proposals.approval import Approval
from openlab.studies.proposals.proposal import Hypothesis
from openlab.studies.trials import outlook, references, results
from openlab.studies.trials.references import Side
from openlab.supervisor.agent.runner import Runner
from openlab.supervisor.agent.steps import Stay
from openlab.supervisor.jobs.placing import Placer
from openlab.supervisor.research import reruns, retests
from openlab.supervisor.research.context import Research
from openlab.supervisor.tree.model import Agent

_CONFIRMING = Stay("waiting", "for its best results to be retested")


def kept_back_seconds(record: Record, lead: Agent, approval: Approval) -> float:
    if approval.proposal.submission or not lead.minutes:
        return 0
    minutes = lead.minutes
    if lead.until:
        minutes = min(minutes, max(lead.until["at"] - lead.node.at, 0) / 60)
    study, tests = approval.sealed(record), len(approval.proposal.hypothesis)
    each_s = slowest_s(record, approval)
    wanted_s = outlook.to_keep_back(tests * outlook.confirm_seconds(record, study, each_s))
    return min(wanted_s, outlook.NIGHT_SHARE * minutes * 60)


def slowest_s(record: Record, approval: Approval) -> float:
    """A run of the slowest result that may yet win. A gain is often bought with time."""
    leaders = [climbs.found_by(record, approval, each.id) for each in approval.proposal.branch]
    if any_one := next(filter(None, leaders), None):
        leaders += climbs.racers(record, approval, any_one)
    return max((_waited_s(record, result) for result in leaders if result), default=0)


def _waited_s(record: Record, result: Node[ResultData]) -> float:
    """On another machine, each further run will queue and send its files as this one did."""
    trial, own_s = record.get(result.data["trial"], TRIAL), outlook.seconds_a_run(result)
    if trial.data.get("compute", LOCAL) == LOCAL:
        return own_s
    return max(own_s, (result.at - trial.at) / Side("", result.data).seeds)


async def confirm(research: Research, runner: Runner) -> bool:
    """For a lead whose tree has ended. False means that it is left to the next supervisor."""
    lead, config, runtime = runner.agent, runner.config, research.runtime
    approval, ids = runtime.approval_of(lead), {agent.id for agent in lead.downwards()}
    claims = [node for node in research.ledger.nodes(CLAIM) if node.actor in ids]
    has_search = (
        approval and not approval.proposal.submission and approval.outcomes(research.ledger)
    )
    if not (has_search or claims):
        return True
    left_s = (lead.minutes or math.inf) * 60 - runner.clock.used_s(trio.current_time())
    left_s = min(left_s, lead.until["at"] - time.time()) if lead.until else left_s
    here = Local(research.objects, config.sandbox, config.env)
    placer = Placer(research.jobs, config.settings, here, lead)
    night = _Night(research, lead, placer, trio.current_time() + left_s, research.ledger.head()[0])

    async def cut_short() -> None:
        with trio.move_on_at(night.ends_at):
            await runtime.until(lambda: runner.is_leaving)
        research.jobs.cancel_all_of(lead)

    lead.is_ending = False  # Its agents' jobs have ended. From here on, this says to stop these.
    runner.move(_CONFIRMING, pid=None)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(cut_short)
        if approval and has_search:
            await night.hypotheses(approval)
        await night.claims([(n.data["result"], n.data["against"]) for n in claims])
        nursery.cancel_scope.cancel()
    return not runner.is_leaving


@dataclass(frozen=True)
class _Night:
    research: Research
    lead: Agent
    placer: Placer
    ends_at: float
    chosen_at: int  # The search had ended by this node.

    async def hypotheses(self, approval: Approval) -> None:
        record, every = self.research.ledger, approval.proposal.hypothesis
        for hypothesis in every:
            with suppress(Refusal):  # Then the winner is the best so far.
                await self._race(approval, hypothesis)
        for hypothesis in every:
            rivals = hypotheses.contenders(record, approval, hypothesis)
            best = results.best(record, rivals, hypothesis.falsifier.metric)
            with suppress(Refusal):  # Its verdict says what it waits for.
                if best:
                    await self._test(best, hypotheses.against(record, approval, hypothesis))

    async def _race(self, approval: Approval, hypothesis: Hypothesis) -> None:
        """Further seeds show up a lucky one, and the next best then takes its place."""
        record, metric = self.research.ledger, hypothesis.falsifier.metric
        field = [n for n in hypotheses.contenders(record, approval, hypothesis) if RESULT.holds(n)]
        seeds = approval.sealed(record).plan.run.seeds + outlook.RACE_SEEDS
        raced: list[Node] = []
        while field[1:] and len(raced) < outlook.RACERS + 2 and self._can_race(approval):
            leader = results.best(record, field, metric)
            is_settled = leader in raced and len(raced) >= outlook.RACERS
            rest = [node for node in field if node not in raced]
            if is_settled or (runner := results.best(record, rest, metric)) is None:
                return
            await reruns.add_seeds(self.research, [runner], seeds, self.placer, SUPERVISOR)
            if runner == leader and Side.of(record, runner).is_steady:
                return  # Luck did not put it first.
            raced.append(runner)

    def _can_race(self, approval: Approval) -> bool:
        """One more result, without taking from the time of the retests: those give the verdicts."""
        record, tests = self.research.ledger, len(approval.proposal.hypothesis)
        each_s = slowest_s(record, approval)
        retests_s = tests * outlook.retest_seconds(record, approval.sealed(record), each_s)
        return self._fits(outlook.to_allow(outlook.RACE_SEEDS * each_s + retests_s))

    async def claims(self, claimed: list[tuple[str, str]]) -> None:
        """Best first, and with at most half of the retests that are left: an agent that claims
        after every trial must not wear the reserve out."""
        record, may_take = self.research.ledger, dict[str, int]()
        pairs = [(record.get(result, RESULT), against) for result, against in claimed]
        for result, against in sorted(pairs, key=lambda pair: _loss(record, pair[0])):
            left = counted.left(record, result.topic)
            if left > may_take.setdefault(result.topic, left // 2):
                with suppress(Refusal):
                    await self._test(result, against)

    async def _test(self, result: Node[ResultData], against: str) -> None:
        record, study = self.research.ledger, seal.of_result(self.research.ledger, result)
        theirs = references.find(record, result, against)
        # It may take only half as long as is planned for, and being cut off spends no retest.
        seconds = outlook.retest_seconds(record, study, outlook.seconds_a_run(result)) / 2
        if references.sameness(record, result, theirs) or not self._fits(seconds):
            return
        if counted.is_possible(record, result):
            rival = references.rival(record, result, theirs)
            await retests.take(
                self.research, result, rival, self.placer, SUPERVISOR, self.chosen_at
            )
        elif not study.plan.kind.is_quick:
            await reruns.repeat(self.research, result, None, self.placer, SUPERVISOR)

    def _fits(self, seconds: float) -> bool:
        return not self.lead.is_ending and trio.current_time() + seconds <= self.ends_at


def _loss(record: Record, result: Node[ResultData]) -> float:
    return results.metric_of(result).mean_loss(results.value(record, result))
