"""Brings a study's data onto the record, running its recipe if it has one."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from openlab.deferred import Deferred
from openlab.errors import Refusal
from openlab.ledger import artifacts
from openlab.ledger.nodes import KEY, Node
from openlab.sandbox.compute.local import Local
from openlab.studies.data import identity, linking, links, misread, places, vault
from openlab.studies.data.places import source_path
from openlab.studies.kinds.replication.nodes import REPLICATION_ROWS
from openlab.studies.nodes import (
    AMENDMENT,
    DATASET,
    FILES_COPIED,
    SEAL,
    DatasetData,
    EvaluationSetData,
    Origin,
)
from openlab.studies.plans import seal
from openlab.studies.plans.plan import Plan
from openlab.studies.plans.seal import Sealed
from openlab.supervisor.research import recipes
from openlab.supervisor.research.context import Research

if TYPE_CHECKING:
    from openlab.studies.data import materialise, sources
    from openlab.studies.kinds.replication import rows as replicated
else:
    materialise = Deferred("openlab.studies.data.materialise")
    replicated = Deferred("openlab.studies.kinds.replication.rows")
    sources = Deferred("openlab.studies.data.sources")

LOCK = "datasets"  # One for all studies, since each must see how the others were split.


async def ensure(
    research: Research, name: str, plan: Plan, compute: Local, actor: str
) -> Node[DatasetData]:
    """The study's `dataset` node: the sealed one, or else one that is current."""
    if study := seal.sealed(research.ledger, name):
        seal.require_same(name, study.plan, plan)
        if _lost_its_rows(research, study):
            await restore(research, study, compute)
        await require_sound(research, study)
        return study.dataset
    async with research.runtime.lock(LOCK):
        if seal.sealed(research.ledger, name) is None:
            return await _current(research, name, plan, compute, actor)
    return await ensure(research, name, plan, compute, actor)


async def require_sound(research: Research, study: Sealed) -> None:
    if study.plan.kind.has_rows:
        await _find_flaws(research, study)
        misread.require_sound(research.objects, study)


async def find_flaws(research: Research, done: trio.Event) -> None:
    """In the rows that the first release stored, once for each, so that every answer has them."""
    for node in (*research.ledger.nodes(SEAL), *research.ledger.nodes(AMENDMENT)):
        with suppress(Refusal, OSError):  # Whatever needs those rows will say what is wrong.
            await _find_flaws(research, seal.under(research.ledger, node))
    done.set()


async def _find_flaws(research: Research, study: Sealed) -> None:
    if study.plan.kind.has_rows and misread.is_unknown(research.objects, study):
        await research.workers.call(misread.find_out, research.objects, study)


def _lost_its_rows(research: Research, study: Sealed) -> bool:
    """Whether a restore of the record found no copy of them."""
    if not (lost := research.ledger.derived(artifacts.lost)):
        return False
    about = study.dataset.data
    inputs = (ref for step in about["steps"] for ref in step["inputs"].values())
    refs = lost.keys() & {about["research"], about.get("reserve"), about["index"], *inputs}
    return not all(research.objects.path(ref).exists() for ref in refs if ref)


async def _current(
    research: Research, name: str, plan: Plan, compute: Local, actor: str
) -> Node[DatasetData]:
    ledger, about = research.ledger, await _about(research, name, plan)
    last = ledger.last(DATASET, name)
    is_same = last and all(last.data.get(key) == value for key, value in about.items())
    if last and is_same and not identity.unheeded(ledger, last):
        return last
    data = await split(research, name, plan, compute, about)
    dataset = ledger.append(DATASET.entry(name, data, actor))
    await lock_up(research)
    if last and "files" in last.data:
        in_use = (
            node.data.get("files", {})
            for node in identity.binding(ledger, research.workspace.root, "")
        )
        kept = [staged for parts in in_use for staged in parts.values()]
        unused = [staged for staged in last.data["files"].values() if staged not in kept]
        await trio.to_thread.run_sync(links.remove_copies, research.workspace, unused)
    return dataset


async def _about(research: Research, name: str, plan: Plan) -> Origin:
    return {
        "definition": seal.definition(plan),
        "sources": await digests(research, name, places.named_by(plan.to_json())),
        "method": places.METHOD,
        "season_is_open": plan.leaves_season_open,
    }


async def split(
    research: Research,
    name: str,
    plan: Plan,
    compute: Local,
    about: Origin | None = None,
) -> DatasetData:
    """The data of a new `dataset` node. The caller holds `LOCK` until it has appended that."""
    ledger, about = research.ledger, about or await _about(research, name, plan)
    binding = identity.binding(ledger, research.workspace.root, name)
    lapsed = [node for node in ledger.nodes(DATASET) if node not in binding]
    may_link, workspace = linking.is_allowed(ledger, name), research.workspace
    async with _table(research, name, plan, compute) as (table, recipe):
        given = workspace, name, plan, table, binding, lapsed, pinned(research)
        rows = await research.workers.call(materialise.materialise, *given, may_link=may_link)
    data: DatasetData = {**about, **rows}
    if shown := ledger.nodes(REPLICATION_ROWS):
        await research.workers.call(replicated.require_unshown, workspace, data, shown)
    return {**data, "recipe": recipe} if recipe else data


async def digests(research: Research, name: str, named: Iterable[str]) -> dict[str, str]:
    paths = {each: source_path(research.workspace, name, each) for each in named}
    return {each: await research.workers.call(sources.digest, paths[each]) for each in paths}


async def restore(research: Research, study: Sealed, compute: Local) -> None:
    """Make again from the source what was lost: rows, the holdout's key, or a staged file."""
    about, kept = study.dataset.data, vault.Vault(research.workspace)
    is_whole = not _lost_its_rows(research, study)
    if is_whole and kept.opens_with(about["holdout"], pinned(research)):
        with suppress(Refusal):
            for part in about.get("files", ()):
                await files_of(research, study.dataset, part)
            return
    binding = [research.ledger.get(id_) for id_ in about["heeds"]]
    async with _table(research, study.name, study.plan, compute) as (table, _):
        given = research.workspace, study.name, study.plan, table, binding, study.dataset
        await research.workers.call(materialise.restore, *given, pinned(research))


async def files_of(
    research: Research, dataset: Node[EvaluationSetData], part: str = "research"
) -> Path | None:
    """If the data is a folder: one with just the `research` or the `exploration` files, checked."""
    if not (DATASET.holds(dataset) and "files" in dataset.data):
        return None
    await replace_links(research, dataset)
    arguments = research.workspace, dataset.data["files"][part]
    return await research.workers.call(links.checked, *arguments)


async def replace_links(research: Research, dataset: Node[DatasetData]) -> None:
    """An earlier release staged hard links. Unless the person chose those, they become copies."""
    ledger, workspace = research.ledger, research.workspace
    if linking.is_allowed(ledger, dataset.topic):
        return
    for node in linking.staged_as_links(ledger, dataset):
        async with research.runtime.lock("links"):
            shown = places.exploration_files(workspace, dataset.topic)
            await research.workers.call(
                links.replace_with_copies, workspace, node.data["files"], shown
            )
            if ledger.first(FILES_COPIED, node.id) is None:
                ledger.append(FILES_COPIED.entry(node.id, {"study": dataset.topic}))


def pinned(research: Research) -> str | None:
    pin = research.ledger.last(KEY)
    return pin.data["public"] if pin else None


async def lock_up(research: Research, opened: vault.Opened | None = None) -> None:
    """Encrypt to the pinned key every holdout that is plain, or that the key before has opened."""
    kept = vault.Vault(research.workspace)
    async with research.runtime.lock("vault"):
        if public := pinned(research):
            await trio.to_thread.run_sync(kept.lock_all, public, opened or {})


@asynccontextmanager
async def _table(
    research: Research, name: str, plan: Plan, compute: Local
) -> AsyncIterator[tuple[Path, str | None]]:
    """Where the rows are, and the snapshot of the recipe that made them, if one did."""
    if plan.data.file:
        yield source_path(research.workspace, name, plan.data.file), None
        return
    recipe = source_path(research.workspace, name, str(plan.data.recipe))
    code = await trio.to_thread.run_sync(recipes.snapshot, research.objects, recipe)
    async with recipes.table(research.jobs, compute, code, recipe.name, plan.run, {}) as table:
        yield table, code
