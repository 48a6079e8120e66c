"""Brings a study's data onto the record, running its recipe if it has one."""

from __future__ import annotations

import hashlib
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import trio

from openlab import files
from openlab.errors import Refusal
from openlab.ledger.nodes import Entry, Node
from openlab.sandbox import snapshots
from openlab.sandbox.compute.job import Job, Outcome, Step, output_of
from openlab.sandbox.compute.local import Local
from openlab.sandbox.listing import scan
from openlab.studies.data.withheld import Withheld, source_path
from openlab.studies.plans import seal
from openlab.studies.plans.plan import Plan
from openlab.studies.trials import steps
from openlab.supervisor.core import Supervisor

_MADE_BYTES_MAX = 2 << 30
_NOT_TAKEN = "The data was not taken in. Nothing was recorded."


async def ensure(supervisor: Supervisor, name: str, plan: Plan, compute: Local, actor: str) -> Node:
    """The study's `dataset` node: the sealed one, or else one that is current."""
    async with supervisor.lock(f"dataset {name}"):
        if study := seal.sealed(supervisor.ledger, name):
            seal.require_same(name, study.plan, plan)
            return study.dataset
        source = str(plan.data.file or plan.data.recipe)
        path = source_path(supervisor.workspace, name, source)
        about = {
            "definition": seal.definition(plan),
            "source": source,
            "source_digest": await trio.to_thread.run_sync(_digest, name, path),
            "target": plan.data.target,
        }
        current = supervisor.ledger.last("dataset", name)
        if current and all(current.data[key] == value for key, value in about.items()):
            return current
        if plan.data.recipe:
            split = await _from_recipe(supervisor, name, plan, path, compute)
        else:
            split = await _split(supervisor, name, plan, path)
        return supervisor.ledger.append(Entry("dataset", name, {**about, **split}, actor))


def _digest(study: str, path: Path) -> str:
    hasher = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                hasher.update(chunk)
    except OSError as error:
        fix = f"Put it there, or correct [data] in {study}/study.toml."
        raise Refusal(
            "bad-data", f"{path} cannot be read: {error.strerror}", _NOT_TAKEN, fix
        ) from None
    return hasher.hexdigest()


async def _split(supervisor: Supervisor, name: str, plan: Plan, table: Path) -> Mapping[str, Any]:
    split: Mapping[str, Any] = await supervisor.workers.call(
        "openlab.studies.data.materialise:materialise", supervisor.workspace, name, plan, table
    )
    return split


async def _from_recipe(
    supervisor: Supervisor, name: str, plan: Plan, recipe: Path, compute: Local
) -> Mapping[str, Any]:
    listing = scan(recipe.parent, lambda path: True)
    snapshot = snapshots.take(supervisor.objects, listing, listing.executable)
    folder = supervisor.workspace.job_folder(f"recipe:{secrets.token_hex(6)}")
    hide = Withheld.of(supervisor.workspace, supervisor.ledger).hidden()
    step = Step("recipe", ["{python}", recipe.name], {})
    job = Job(folder, snapshot, [step], plan.run.seconds, plan.run.memory_mb, hide)
    try:
        with supervisor.jobs.owning(folder):
            outcome = await supervisor.jobs.run(job, compute) or Outcome("cancelled")
            if outcome.reason != "ok":
                raise steps.failure(f"the recipe {recipe.name}", plan, outcome, folder, _NOT_TAKEN)
            table = folder / "data.csv"
            await trio.to_thread.run_sync(_collect, recipe, output_of(folder, "recipe"), table)
            return {**await _split(supervisor, name, plan, table), "recipe": snapshot}
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _collect(recipe: Path, output: Path, table: Path) -> None:
    try:
        content = files.read_inside(output, table.name, _MADE_BYTES_MAX)
    except OSError as error:
        message = f"the recipe {recipe.name} left no table: {error.strerror}"
        raise Refusal(
            "bad-data", message, _NOT_TAKEN, "Have it write $OPENLAB_OUT/data.csv."
        ) from None
    table.write_bytes(content)
