"""Reads a replication's table, and splits it as the paper did. It runs in a worker."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from openlab.ledger.nodes import Node
from openlab.ledger.objects import Objects
from openlab.studies.data import columns, identity, recognition, tables
from openlab.studies.data.limits import bad_data
from openlab.studies.data.materialise import load, to_bytes
from openlab.studies.data.split import SCORED
from openlab.studies.kinds.replication.nodes import Fold, ReplicationRowsData, StagedRows
from openlab.studies.kinds.replication.plan import ReplicationPlan, Split
from openlab.studies.nodes import RowsData
from openlab.studies.plans.plan import Data
from openlab.workspace import Workspace


def stage(
    workspace: Workspace, plan: ReplicationPlan, source: Path, datasets: Sequence[Node[RowsData]]
) -> StagedRows:
    """Each fold's `train` and `predict` go to its process. Its `truth` goes to none."""
    objects, target, column = Objects(workspace.objects), plan.data.target, plan.split.column
    named = [target, *([column] if column else [])]
    table = tables.read(source, named, encoding=plan.data.encoding)
    columns.require(table, named)
    frame = columns.typed(table, Data(target=target), False, plan.has_classes)
    _require_open(workspace, frame, datasets)
    folds = []
    for is_scored in scored_rows(frame, plan.split):
        train = frame if plan.split.kind == "none" else frame[~is_scored]
        if train.empty or not is_scored.any():
            raise bad_data(
                f"[split] leaves no rows to {'fit' if train.empty else 'score'} of {len(frame):,}",
                'Correct it. A column marks the rows to score with the word "test".',
            )
        folds.append(
            Fold(
                train=objects.put(to_bytes(train.drop(columns=named[1:]))),
                predict=objects.put(to_bytes(frame[is_scored].drop(columns=named))),
                truth=objects.put(to_bytes(frame.loc[is_scored, [target]])),
                fitted=len(train),
                scored=int(is_scored.sum()),
            )
        )
    return {"rows": len(frame), "columns": list(frame.columns), "folds": folds}


def _require_open(
    workspace: Workspace, frame: pd.DataFrame, datasets: Sequence[Node[RowsData]]
) -> None:
    """A replication shows its rows to agents, and scores them without a look."""
    for node in datasets:
        found = recognition.find(workspace, frame, node)
        if withheld := int(((found.is_held & found.is_sure) | (found.research == SCORED)).sum()):
            raise bad_data(
                f"{withheld:,} of these rows are withheld by the study {identity.study_of(node)}",
                "Replicate in a workspace of its own.",
            )


def require_unshown(
    workspace: Workspace, about: RowsData, shown: Sequence[Node[ReplicationRowsData]]
) -> None:
    """The other way round: a new study cannot hold out rows that a replication has shown."""
    objects = Objects(workspace.objects)
    for node in shown:
        fold = node.data["folds"][0]
        scored = load(objects, fold["predict"]).join(load(objects, fold["truth"]))
        frame = pd.concat([load(objects, fold["train"]), scored], ignore_index=True)
        is_held, is_sure = recognition.held(workspace, frame, about)
        is_the_file = node.data.get("source_digest") in about["sources"].values()
        if is_the_file or (is_sure and is_held.any()):  # Its rows lack the column of its split.
            raise bad_data(
                f"the replication {node.topic} shows agents rows that this study would hold out",
                "Make the study in a workspace of its own.",
            )


def scored_rows(frame: pd.DataFrame, split: Split) -> list[np.ndarray]:
    rank = np.arange(len(frame))
    if split.kind in ("random", "folds"):
        rank = np.random.default_rng(split.seed).permutation(rank)
    if split.column:
        return [(frame[split.column].astype(str).str.lower() == "test").to_numpy()]
    if split.folds:
        return [rank % split.folds == fold for fold in range(split.folds)]
    return [rank >= len(frame) - (split.rows or len(frame))]


def as_csv(objects: Objects, ref: str) -> bytes:
    return str(load(objects, ref).to_csv(index=False)).encode()
