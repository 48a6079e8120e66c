"""Reads, splits and stores a study's data. It runs in a worker."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from openlab import files
from openlab.ledger.nodes import Node, digest
from openlab.ledger.objects import Objects, reference
from openlab.studies.data import (
    dates,
    duplicates,
    links,
    places,
    recognition,
    rereading,
    sharing,
    sources,
    split,
)
from openlab.studies.data.limits import bad_data
from openlab.studies.data.places import METHOD, PATH
from openlab.studies.data.split import EXPLORATION, FOLD, HOLDOUT, RESERVE, UNIT
from openlab.studies.data.timeline import Timeline
from openlab.studies.data.vault import Vault
from openlab.studies.nodes import (
    ColumnsData,
    DatasetData,
    HeldRows,
    RowsData,
    SplitRows,
    Staged,
)
from openlab.studies.plans.plan import Plan
from openlab.workspace import Workspace


def materialise(
    workspace: Workspace,
    name: str,
    plan: Plan,
    source: Path,
    binding: Sequence[Node[RowsData]] = (),
    lapsed: Sequence[Node[RowsData]] = (),
    public: str | None = None,
    may_link: bool = False,
) -> SplitRows:
    """The data of the `dataset` node. It keeps to the `binding` ones, and `public` is the pin."""
    objects, reader = Objects(workspace.objects), sources.Reader(workspace, plan)
    rows, data_id, how = _split(reader, reader.whole(name, source), binding, METHOD)
    split.require_rankable(rows, plan)
    if reader.files and plan.has_classes and not plan.data.mixed_formats:
        _require_formats_tell_nothing(rows[PATH], rows[plan.data.target], name)
    research, held = (rows[(rows[FOLD] == HOLDOUT) == is_held] for is_held in (False, True))
    del rows
    exploration, staged = split.plain(research[research[FOLD] == EXPLORATION]), {}
    if reader.files:
        home = links.home_for(workspace, source, may_link)
        staged = stage_files(reader, home, _parts(research, held))
        exploration = _show_files(reader, name, staged, exploration)
    about = hold_out(reader, held, research, staged, public)
    files.write(places.exploration(workspace, name), exploration.to_csv(index=False).encode())
    searched, reserve = _searched(research), research[research[FOLD] == RESERVE]
    stored = objects.put(to_bytes(searched))
    lapsed = [*lapsed, *_void(workspace, plan, binding)]
    data: SplitRows = {
        **about,
        "pool": data_id or digest("pool", [stored, about["holdout"]])[:16],
        "heeds": [node.id for node in binding],
        "split": how,
        "exposed_rows": sharing.exposed(workspace, split.plain(held), lapsed),
        "rows": len(research) + len(held),
        "research_rows": len(research),
        "exploration_rows": len(exploration),
        "research": stored,
        "steps": plan.kind.stage(objects, searched, plan),
    }
    if len(reserve):
        data["reserve"], data["reserved_rows"] = objects.put(to_bytes(reserve)), len(reserve)
        data["reserved_units"] = reserve[UNIT].nunique()
    if reader.files:
        origins = {n: os.path.relpath(p, source) for n, p in _files(reader, research).items()}
        data["origins"] = objects.put_json(origins)  # For a script that reads its own folder.
    if plan.in_time:
        timeline = Timeline.of(research, plan.data.time, plan.data.group)
        data["has_gaps"], data["season"] = not timeline.is_as_rows(), timeline.season
    return data


def _require_formats_tell_nothing(names: pd.Series, classes: pd.Series, study: str) -> None:
    """A copy must keep its extension, and its first bytes would say the same."""
    counts = classes.groupby(names.str.partition(".")[2]).value_counts()
    missed = len(classes) - classes.value_counts().max()  # By always saying the commonest class.
    right = counts.groupby(level=0).max().sum()
    if missed - (len(classes) - right) >= max(missed / 10, 2 * len(classes) ** 0.5):
        found = ", ".join(f".{each}" for each in counts.index.unique(0)[:5])
        raise bad_data(
            f"the files' extensions ({found}) alone give the class of {right / len(classes):.0%} "
            "of them, so code could score well without looking at what they hold",
            "Save them all in one format, with one extension. If the format is fair evidence, "
            f"add mixed_formats = true under [data] in {study}/study.toml.",
        )


def _searched(research: pd.DataFrame) -> pd.DataFrame:
    """The rows that trials have."""
    is_reserved = research[FOLD] == RESERVE
    return research[~is_reserved] if is_reserved.any() else research


def _parts(research: pd.DataFrame, held: pd.DataFrame) -> dict[str, pd.DataFrame]:
    parts = {"holdout": held, "research": _searched(research)}
    parts["reserve"] = research[research[FOLD] == RESERVE]
    parts["exploration"] = research[research[FOLD] == EXPLORATION]
    return {name: rows for name, rows in parts.items() if len(rows)}


def restore(
    workspace: Workspace,
    name: str,
    plan: Plan,
    source: Path,
    binding: Sequence[Node[RowsData]],
    dataset: Node[DatasetData],
    public: str | None,
) -> None:
    """Hold the dataset's rows out again, and stage its files, if the source still gives just it."""
    about = dataset.data
    reader, frame = rereading.as_sealed(workspace, name, plan, source, about)
    rows = _split(reader, frame, binding, about.get("method", 1))[0]
    is_held = rows[FOLD] == HOLDOUT
    if hashlib.sha256(held := to_bytes(rows[is_held])).hexdigest() != about["holdout"] or (
        reference(to_bytes(_searched(rows[~is_held]))) != about["research"]
    ):
        raise bad_data(
            f"{source.name} no longer gives the rows that {name} was sealed with, so they cannot "
            "be restored from it",
            "Put it back as it was.",
        )
    _store_again(workspace, name, plan, about, rows)
    Vault(workspace).put(held, public)
    if "files" in about:
        parts = _parts(rows[~is_held], rows[is_held])
        stage_files(reader, about["files"]["holdout"]["home"], parts)


def _store_again(
    workspace: Workspace, name: str, plan: Plan, about: DatasetData, rows: pd.DataFrame
) -> None:
    """What a backup had no room for."""
    objects, is_held = Objects(workspace.objects), rows[FOLD] == HOLDOUT
    research = rows[~is_held]
    objects.put(to_bytes(_searched(research)))
    plan.kind.stage(objects, _searched(research), plan)
    if "reserve" in about:
        objects.put(to_bytes(rows[rows[FOLD] == RESERVE]))
    if not objects.path(about["index"]).exists():
        recognition.index(workspace, about, rows[is_held], research)
    if "files" not in about and not (shown := places.exploration(workspace, name)).exists():
        exploration = split.plain(research[research[FOLD] == EXPLORATION])
        files.write(shown, exploration.to_csv(index=False).encode())


def to_bytes(frame: pd.DataFrame) -> bytes:
    return bytes(frame.to_parquet(index=False))


def load(objects: Objects, ref: str) -> pd.DataFrame:
    """Column by column, which holds far less at once."""
    file = pq.ParquetFile(pa.BufferReader(objects.get(ref)))
    names = file.schema_arrow.names
    columns = {name: file.read([name], use_threads=False).to_pandas()[name] for name in names}
    return pd.DataFrame(columns, copy=False)


def research_rows(objects: Objects, dataset: DatasetData) -> pd.DataFrame:
    """All but the held-out ones, with the reserve last. No trial may be given these."""
    searched = load(objects, dataset["research"])
    if "reserve" not in dataset:
        return searched
    return pd.concat([searched, load(objects, dataset["reserve"])], ignore_index=True)


def _split(
    reader: sources.Reader, frame: pd.DataFrame, binding: Sequence[Node[RowsData]], method: int
) -> tuple[pd.DataFrame, str | None, str]:
    """The rows with their folds, the `data_id` that they already have, and how they were split."""
    plan, given = reader.plan, frame.pop(sources.PART).to_numpy()
    void = _void(reader.workspace, plan, binding) if method > 1 else []
    known = sharing.known(reader.workspace, frame, binding, void=void)
    is_bound = any(node not in void for node in known.kin)
    same = None if method < 2 or reader.files else split.same_inputs(frame, plan)
    likely = None if plan.data.group or split.goes_by_time(plan) else _likely_group(frame, plan)
    if same is not None:
        is_kept = ~split.given_away(sharing.settled(known) if is_bound else given, same)
        if parted := (~is_kept).sum():
            reader.notes.append(
                f"{parted:,} rows were left out: the split would have scored them on inputs that "
                "it also trains on."
            )
        kept = split.units_of(frame, plan).argsort(kind="stable")  # A file may be sorted by class.
        kept = kept[is_kept[kept]]
        frame, given, same = frame.iloc[kept], given[kept], same[kept]
        known = known._replace(parts=known.parts[kept], is_foreign=known.is_foreign[kept])
    units = split.units_of(frame, plan, same)
    how = " ".join(filter(None, [_in_words(frame, plan, same, units), likely]))
    parts = split.own(frame, given, units, plan)
    may_reserve = method > 2 and not plan.evaluation.metrics_from
    if (known.parts == split.RESERVED).any() if known.kin else may_reserve:
        parts = split.with_reserve(frame, units, parts, plan)
    if is_bound:
        parts = sharing.followed(known, parts, units, plan)
        reader.notes.append(
            f"These are the rows of the study {known.study}, so they keep its split, and share its "
            "trials, its looks and its budget."
        )
    elif known.kin:
        reader.notes.append(
            f"These are the rows of the study {known.study}, so they share its trials, its looks "
            "and its budget. Its split was out of order in time, and is not kept."
        )
    if foreign := known.is_foreign.sum():
        frame, units = frame[~known.is_foreign], units[~known.is_foreign]
        reader.notes.append(f"{foreign:,} rows are held out by another study, and were left out.")
    rows = split.assign(frame, units, parts, plan, stratify=method > 1)
    if not (rows[FOLD] == RESERVE).any():
        reader.notes.append(_no_reserve(plan, known.study if known.kin else None))
    return rows, known.kin[0].data["pool"] if known.kin else None, how


def _no_reserve(plan: Plan, first_study: str | None) -> str:
    why = "the scored rows are too few to part"
    if plan.evaluation.metrics_from:
        why = "the script reports its own score"
    elif first_study:
        why = f"the study {first_study} has none, and its trials were scored on these rows"
    elif not plan.split.reserve:
        why = "the plan has reserve = 0"
    until = "" if plan.evaluation.metrics_from else " Any other is inconclusive until a look."
    return (
        f"There is no reserve, since {why}. So only a first trial or a declared grid can have a "
        f"verdict on these rows.{until}"
    )


def _void(
    workspace: Workspace, plan: Plan, binding: Sequence[Node[RowsData]]
) -> list[Node[RowsData]]:
    """The datasets whose split no plan that goes by time could keep."""
    objects, nodes = Objects(workspace.objects), binding if split.goes_by_time(plan) else ()
    return [node for node in nodes if rereading.is_out_of_order(objects, node)]


def _in_words(frame: pd.DataFrame, plan: Plan, same: np.ndarray | None, units: np.ndarray) -> str:
    data = plan.data
    if split.goes_by_time(plan):
        return f"Rows are split by {data.time}."
    by_group = f"The rows of one {data.group} stay together. " if data.group else ""
    if same is not None:
        repeats = f"{len(same) - len(np.unique(same)):,} rows repeat the inputs of another"
        if pd.Series(units).groupby(same).nunique().max() > 1:
            return f"{by_group}{repeats}, across so many groups that these cannot be joined."
        return f"{by_group}{repeats}, and rows with the same inputs stay together."
    inputs = frame.drop(columns=data.target)
    if by_group or inputs.empty or not inputs.duplicated().any():
        return by_group.strip() or "No two rows have the same inputs, so rows are split one by one."
    return "Rows are split one by one: inputs repeat, but as categories that identify no row."


def _likely_group(frame: pd.DataFrame, plan: Plan) -> str | None:
    name = duplicates.likely_group(frame, [name for name in frame if name != plan.data.target])
    return name and (
        f"The column {name} looks like a group. If its rows belong together, add "
        f"group = {json.dumps(name, ensure_ascii=False)} under [data]."
    )


def parted_rows(objects: Objects, dataset: Node[DatasetData], plan: Plan) -> int:
    """How many scored rows have their inputs among the rows that their fold trains on."""
    rows = load(objects, dataset.data["research"])
    if (same := split.same_inputs(split.plain(rows), plan)) is None:
        return 0
    return int(((rows[FOLD].groupby(same).transform("nunique") > 1) & (rows[FOLD] >= 0)).sum())


def hold_out(
    reader: sources.Reader,
    held: pd.DataFrame,
    research: pd.DataFrame,
    staged: dict[str, Staged],
    public: str | None,
) -> HeldRows:
    """Put rows in the vault. Returns what a `dataset` and an `extension` node both say of them."""
    workspace, data, kinds = reader.workspace, reader.plan.data, dict(reader.like or {})
    about = ColumnsData(
        columns=list(kinds), kinds=kinds, target=data.target, time=data.time, group=data.group
    )
    if staged:
        about["files"] = staged
    return {
        **about,
        "until": dates.spelt(held[data.time].max()) if data.time else None,
        "notes": reader.notes,
        "holdout_rows": len(held),
        "holdout": Vault(workspace).put(to_bytes(held), public),
        "index": recognition.index(workspace, about, held, research),
    }


def _files(reader: sources.Reader, rows: pd.DataFrame) -> dict[str, str]:
    return {name: reader.files[name] for name in rows[PATH]}


def stage_files(
    reader: sources.Reader, home: str, parts: Mapping[str, pd.DataFrame]
) -> dict[str, Staged]:
    paths = {part: _files(reader, rows) for part, rows in parts.items()}
    return links.stage_parts(reader.workspace, home, paths)


def _show_files(
    reader: sources.Reader, name: str, staged: Mapping[str, Staged], shown: pd.DataFrame
) -> pd.DataFrame:
    """Give agents the exploration files. Returns their rows, with paths that open."""
    folder = places.exploration_files(reader.workspace, name)
    if Path(staged["exploration"]["home"]).is_absolute():
        shutil.rmtree(folder, ignore_errors=True)
        reader.notes.append("Agents get no files, since those are on another file system.")
        return shown
    links.show(reader.workspace, staged, folder)
    return shown.assign(**{PATH: f"{folder}/" + shown[PATH]})
