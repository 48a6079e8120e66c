"""Operations on rows beyond the research rows: a look, an extension, and predictions."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from openlab import files
from openlab.errors import Refusal, usage
from openlab.ledger import locks
from openlab.ledger.acts import Trust
from openlab.ledger.nodes import Entry, Node
from openlab.operations.call import Served, Unsigned
from openlab.studies import summary
from openlab.studies.data import pools, vault
from openlab.studies.data.vault import Opened, Vault
from openlab.studies.looks import count
from openlab.studies.plans import plan as plans
from openlab.studies.plans import seal
from openlab.studies.plans.seal import Sealed
from openlab.supervisor import applying, datasets, jobs, looks
from openlab.supervisor.applying import Applier

Json = dict[str, Any]
_FIRST_ROWS = 10


async def look(call: Served, name: str, result: str) -> Json:
    study, compute = _unchanged(call, name), call.asker().compute
    chosen = call.record.get(result, "result")
    data = count.next_look(call.record, study, chosen)
    holdouts = count.holdouts(call.record, study.dataset)
    to_open = _locks(call, holdouts)
    shown = _of_a_look(call, study, chosen, data, holdouts[-1])
    if compute.bubblewrap is None:
        shown.append("NOT SANDBOXED: the code runs as you, and could keep or send the rows.")
    entry, opened = _signed_and_opened(call, study.pool, data, shown, to_open)
    looked = await looks.take(call.supervisor, study, entry, opened, compute)
    row = next(r for r in count.history(call.record, study) if r["look"] == looked.data["look"])
    paired = await applying.work(call.supervisor, "rows:paired", call.workspace, looked.id)
    allowance = count.allowance(call.record, study.pool)
    return {**row, "paired": paired, "looks": allowance, **Trust.of(call.record).summary()}


def _unchanged(call: Served, name: str) -> Sealed:
    study = seal.required(call.record, call.root, name)
    seal.require_same(name, study.plan, plans.read(call.root, name))
    return study


def _locks(call: Served, holdouts: Sequence[Node]) -> list[str]:
    kept = Vault(call.workspace)
    found = [lock for node in holdouts if (lock := kept.lock_of(node.data["holdout"]))]
    for lock in found:
        if locks.owner(lock) != datasets.pinned(call.supervisor):
            raise vault.locked_away(lock)
    return found


def _signed_and_opened(
    call: Served, pool: str, data: Json, shown: Sequence[str], to_open: Sequence[str]
) -> tuple[Entry, Opened]:
    """The signer is also asked to open these locks."""
    try:
        return call.signed("look", pool, data, shown), call.opened()
    except Unsigned as unsigned:
        unsigned.statement = {**unsigned.statement, "locks": to_open}
        raise


def _of_a_look(call: Served, study: Sealed, result: Node, data: Json, rows: Node) -> list[str]:
    metric, budget = result.data["metric"], count.allowance(call.record, study.pool)["budget"]
    score = result.data["metrics"][metric]["value"]
    return [
        f"Look {data['number']} of {budget} at the holdout of {study.name}: "
        f"{rows.data['holdout_rows']:,} rows.",
        f"It scores {result.id} (trial {result.data['number']}, {metric} {score:.4g} on the "
        "research rows) beside the baselines.",
        f"Code {data['snapshot'][7:19]}, data {data['holdout'][:12]}, plan {data['plan'][:12]}.",
        "It was cut off before, and is not spent twice."
        if data["again"]
        else "The look is spent before it runs, whatever comes of it.",
    ]


async def extend(call: Served, name: str, data: Path, labels: Path | None) -> Json:
    supervisor, study = call.supervisor, _unchanged(call, name)
    async with supervisor.lock(datasets.LOCK):
        named = (_from_study(call, name, path) for path in (data, labels) if path)
        about = {"study": name, "dataset": study.dataset.id}
        sources = await datasets.digests(supervisor, name, named)
        binding = pools.binding(call.record, call.root, name)
        last, public = count.holdouts(call.record, study.dataset)[-1], datasets.pinned(supervisor)
        arguments = call.workspace, study, data, labels, binding, last, public
        rows = await applying.work(supervisor, "newer:extension", *arguments)
        shown = [
            f"Hold out {rows['holdout_rows']:,} new rows of {data.name} for {name}, with one look.",
            "Later looks score these rows, and train on the earlier holdout too.",
            *rows["notes"],
        ]
        recorded = {**about, **rows, "sources": sources, "pool": study.pool}
        node = supervisor.ledger.append(call.signed("extension", study.pool, recorded, shown))
        await datasets.lock_up(supervisor)
    looks_now = count.allowance(call.record, study.pool)
    told = {"holdout_rows": rows["holdout_rows"], "notes": rows["notes"], "looks": looks_now}
    return {"study": name, "extension": node.id, **told, **Trust.of(call.record).summary()}


def _from_study(call: Served, name: str, path: Path) -> str:
    """As a plan would name it, so that the workspace can be moved."""
    return f"../{path.relative_to(call.root)}" if path.is_relative_to(call.root) else str(path)


async def predict(
    call: Served, result: str, data: Path, history: Path | None, out: Path | None
) -> Json:
    supervisor, chosen = call.supervisor, call.record.get(result, "result")
    study = seal.required(call.record, call.root, chosen.data["study"])
    count.require_predictions(study)
    if history and not study.plan.is_temporal:
        raise usage(
            f"--history is for a temporal study, which {study.name} is not", "Leave it out."
        )
    if out and out.exists():
        meaning = "Nothing was predicted, or written over."
        raise Refusal("already-exists", f"{out} already exists", meaning, "Choose another --out.")
    async with applied(call, study, chosen, data, history) as (folder, laid, values):
        table = await applying.work(supervisor, "newer:table_of", study, folder, values)
    path = out or call.workspace.state / "predictions" / f"{folder.name}.csv"
    files.write(path, summary.as_csv(table))
    told = {"path": str(path), "rows": laid["rows"], "notes": laid["notes"]}
    return {"study": study.name, "result": chosen.id, **told, "first": table[:_FIRST_ROWS]}


@asynccontextmanager
async def applied(
    call: Served, study: Sealed, scored: Node, data: Path, history: Path | None = None
) -> AsyncIterator[tuple[Path, Json, list[Any]]]:
    """Apply a result, or `start`, to new rows: their folder, their layout and the predictions."""
    folder = call.workspace.job_folder(f"predict:{secrets.token_hex(6)}")
    binding = pools.binding(call.record, call.root, study.name)
    async with AsyncExitStack() as cleanup:
        cleanup.push_async_callback(jobs.end_and_discard, folder)
        arguments = call.workspace, study, data, history, binding, folder
        laid = await applying.work(call.supervisor, "newer:to_predict", *arguments)
        if "files" in laid:
            cleanup.callback(shutil.rmtree, call.root / laid["files"]["home"], ignore_errors=True)
        yield folder, laid, await _predictions(call, study, scored, folder, laid)


async def _predictions(
    call: Served, study: Sealed, result: Node, folder: Path, laid: Mapping[str, Any]
) -> list[Any]:
    staged = [study.dataset.data["files"]["research"], laid["files"]] if "files" in laid else []
    ran = call.record.get(result.data["trial"]) if result.kind == "result" else result
    snapshot, compute = ran.data["snapshot"], call.asker().compute
    async with applying.gathered(call.supervisor, staged, folder) as gathered:
        applier = Applier(call.supervisor, study, compute, folder, laid["units"], gathered, False)
        try:
            return await applier.predictions("result", snapshot, result.data["params"], result.data)
        except Refusal as refusal:
            refusal.meaning = "Nothing was predicted. No trial was spent."
            raise
