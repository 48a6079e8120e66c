"""The way of a look: spent, then run, then scored. Only aggregates outlast it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from openlab.deferred import Deferred
from openlab.errors import Refusal
from openlab.ledger.nodes import Entry, Node, digest
from openlab.sandbox.compute.remote import Compute, is_sandboxed
from openlab.studies.data.vault import Opened
from openlab.studies.looks import count
from openlab.studies.nodes import (
    LOOK_FAILURE,
    LOOKED,
    RESULT,
    HoldoutScores,
    LookData,
    LookedData,
    OfALook,
)
from openlab.studies.plans import seal
from openlab.studies.plans.plan import START
from openlab.studies.plans.seal import Sealed
from openlab.studies.running import failures
from openlab.studies.running.failures import Purpose, Reason, RunFailure
from openlab.studies.trials import start
from openlab.studies.trials.references import Side
from openlab.supervisor.jobs import manager
from openlab.supervisor.jobs.execute import Executor, as_failure
from openlab.supervisor.research import applying, datasets, unseen
from openlab.supervisor.research.context import Research
from openlab.supervisor.research.unseen import Contender

if TYPE_CHECKING:
    from openlab.studies.looks import rows as laid_out
else:
    laid_out = Deferred("openlab.studies.looks.rows")


async def take(
    research: Research, study: Sealed, entry: Entry[LookData], opened: Opened, compute: Compute
) -> Node[LookedData]:
    """Spend the look and see it through, whatever becomes of who asked. Returns its scores."""
    ledger, executor = research.ledger, Executor(research.jobs, Purpose.LOOK, compute, study)
    held = count.in_vault(ledger, study)
    await executor.work(laid_out.check, research.workspace, held, opened)
    look = ledger.append(entry)
    folder = research.workspace.job_folder(look.id)

    async def see_through() -> None:
        try:
            try:
                async with research.jobs.owning(folder):
                    with executor.judging():
                        scores = await _scores(research, executor, study, look, held, opened)
            finally:
                await manager.end_and_discard(folder)
            scores["sandboxed"] = is_sandboxed(compute)
            ledger.append(LOOKED.entry(look.topic, {**scores, **_about(look), "look": look.id}))
        except Exception as error:
            _fail(research, look, as_failure(error, Purpose.LOOK, look))

    research.runtime.start(see_through)
    await research.runtime.until(lambda: count.outcome(ledger, look))
    ended = count.outcome(ledger, look)
    assert ended
    if LOOK_FAILURE.holds(ended):
        raise Refusal.from_json(ended.data["error"])
    assert LOOKED.holds(ended)
    return ended


def recover(research: Research) -> None:
    """The keys died with the last supervisor, so its looks and predictions cannot be adopted."""
    for kind in ("look", "predict"):
        for folder in research.workspace.state.glob(f"jobs/{kind}-*"):
            manager.discard(folder)
    for look in count.unfinished(research.ledger):
        _fail(research, look, failures.judged(RunFailure(Reason.LOST, "", ""), Purpose.LOOK))
    research.runtime.start(partial(datasets.lock_up, research))  # It may have died after a pin.


async def _scores(
    research: Research,
    executor: Executor,
    study: Sealed,
    look: Node[LookData],
    held: list[str],
    opened: Opened,
) -> HoldoutScores:
    ledger, workspace = research.ledger, research.workspace
    folder = workspace.job_folder(look.id)
    rows = await study.plan.kind.to_look_at(executor, study, held, opened, folder)
    holdouts = count.holdouts(ledger, study.dataset) if study.plan.kind.has_rows else []
    staged = [node.data.get("files", {}).get("holdout") for node in holdouts]
    mine = Contender.of(ledger, Side.named(ledger, look.data["result"]))
    node = start.of(ledger, study)
    theirs = Contender(start.code(study), None, {}, is_steady=False)
    if node and "error" not in node.data:
        theirs = Contender.of(ledger, Side.of(ledger, node))
    rivals = {START: theirs._replace(may_fail=True)}  # That must not cost the person their look.
    async with applying.with_files(research, study, rows, staged) as rows:
        scores = await unseen.scores(executor, study, rows, look, mine, rivals)
    lacks_start = START not in scores["baselines"]
    return {
        **scores,
        "rows": rows.owes,
        "scored": digest("scored", [*held[-1:], study.plan.digest("evaluation"), *study.revisions]),
        "notes": ["The code as it was sealed, `start`, gave no predictions."] * lacks_start,
    }


def _fail(research: Research, look: Node[LookData], failure: RunFailure) -> None:
    fix = "Another look needs newer rows, or a signed amendment of `holdout_looks`."
    study = seal.of_result(research.ledger, research.ledger.get(look.data["result"], RESULT))
    whose = f"the code of {look.data['result']}"
    told = unseen.told(failure, study, "look", whose, "held-out", fix)
    research.ledger.append(
        LOOK_FAILURE.entry(look.topic, {**told, **_about(look), "look": look.id})
    )


def _about(look: Node[LookData]) -> OfALook:
    data = look.data
    return {"study": data["study"], "result": data["result"], "number": data["number"]}
