"""The way of a retest: counted, then run where its trial ran, then scored. It keeps no log."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from openlab.ledger.nodes import Node
from openlab.sandbox.compute import remote
from openlab.studies.looks import retests
from openlab.studies.nodes import (
    RESULT,
    RETEST,
    RETEST_FAILURE,
    RETESTED,
    HoldoutScores,
    OfARetest,
    ResultData,
    RetestData,
)
from openlab.studies.plans import seal
from openlab.studies.running import failures
from openlab.studies.running.failures import Purpose, Reason, RunFailure
from openlab.studies.trials.references import Side
from openlab.supervisor.jobs import manager
from openlab.supervisor.jobs.execute import Executor, as_failure
from openlab.supervisor.jobs.placing import Placer
from openlab.supervisor.research import applying, reruns, unseen
from openlab.supervisor.research.attempts import Attempt
from openlab.supervisor.research.context import Research
from openlab.supervisor.research.unseen import Contender


async def take(
    research: Research,
    result: Node[ResultData],
    rival: Side | None,
    placer: Placer,
    actor: str,
    chosen_at: int | None = None,
) -> retests.Outcome:
    """See it through, whatever becomes of who asked. One that was taken before is not run again.

    After an accident it has a second try, since at night nobody is there to ask for one.
    """
    once = partial(_take, research, result, rival, placer, actor, chosen_at)
    ended = await once()
    return await once() if _is_accident(ended) and not research.runtime.stopping.is_set() else ended


def _is_accident(ended: retests.Outcome) -> bool:
    """Its job was lost, or its code or a worker was killed. A stop or a full disk would last."""
    if not RETEST_FAILURE.holds(ended) or ended.data["final"]:
        return False
    return ended.data["error"]["code"] in ("job-lost", "study-code-failed", "system-error")


async def _take(
    research: Research,
    result: Node[ResultData],
    rival: Side | None,
    placer: Placer,
    actor: str,
    chosen_at: int | None,
) -> retests.Outcome:
    ledger = research.ledger
    async with research.runtime.lock(f"retest {result.topic}"):
        if retests.is_due(ledger, result, rival):
            retests.next_retest(ledger, result, rival)  # Refuses before a machine is asked.
            await applying.require_clean(research, result, "No retest was spent.")
            attempt = await reruns.attempt_of(research, Purpose.RETEST, result, placer)
            data = retests.next_retest(ledger, result, rival, chosen_at)
            _begin(
                research, attempt, ledger.append(RETEST.entry(result.topic, data, actor)), placer
            )
    retest = retests.latest(ledger, result, rival)
    assert retest
    await research.runtime.until(lambda: retests.outcome(ledger, retest))
    ended = retests.outcome(ledger, retest)
    assert ended
    return ended


def _begin(research: Research, attempt: Attempt, retest: Node[RetestData], placer: Placer) -> None:
    folder = research.workspace.job_folder(retest.id)

    async def see_through() -> None:
        async with research.jobs.uncounted(folder, placer.agent):
            try:
                try:
                    scores = await _scores(research, attempt, retest)
                finally:
                    await manager.end_and_discard(folder)
                research.ledger.append(RETESTED.entry(retest.topic, {**scores, **_about(retest)}))
            except Exception as error:
                _fail(research, retest, as_failure(error, Purpose.RETEST, retest))

    research.runtime.start(see_through)


async def _scores(research: Research, attempt: Attempt, retest: Node[RetestData]) -> HoldoutScores:
    ledger, folder = research.ledger, research.workspace.job_folder(retest.id)
    # Each seed trains anew, so no checkpoint is applied.
    study = replace(attempt.study, plan=attempt.study.plan.with_run(predict_command=None))
    result = Contender.of(ledger, Side.named(ledger, retest.data["result"]))
    sides = [Side.named(ledger, id_) for id_ in filter(None, [retest.data["rival"]])]
    rivals = {side.name: Contender.of(ledger, side) for side in sides}
    executor = Executor(research.jobs, Purpose.RETEST, attempt.compute, study)
    with executor.judging():
        rows = await study.plan.kind.to_retest(executor, study, folder)
        async with applying.with_files(research, study, rows) as rows:
            scores = await unseen.scores(executor, study, rows, retest, result, rivals)
    assert attempt.compute
    return {**scores, "rows": rows.owes, "sandboxed": remote.is_sandboxed(attempt.compute)}


def recover(research: Research) -> None:
    """Nothing that an unfinished one left may be read, so it is ended, and may be taken again."""
    for folder in research.workspace.state.glob("jobs/retest-*"):
        manager.discard(folder)
    for retest in retests.unfinished(research.ledger):
        _fail(research, retest, failures.judged(RunFailure(Reason.LOST, "", ""), Purpose.RETEST))


def _fail(research: Research, retest: Node[RetestData], failure: RunFailure) -> None:
    whose = f"the code of {retest.data['result']}, or of what it is compared with,"
    study = seal.of_result(research.ledger, research.ledger.get(retest.data["result"], RESULT))
    told = unseen.told(failure, study, "retest", whose, "reserved", "Then run a mended trial.")
    research.ledger.append(RETEST_FAILURE.entry(retest.topic, {**told, **_about(retest)}))


def _about(retest: Node[RetestData]) -> OfARetest:
    return {"retest": retest.id, "study": retest.data["study"], "result": retest.data["result"]}
