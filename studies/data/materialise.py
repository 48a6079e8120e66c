"""Reads, splits and stores a study's data. It runs in a worker."""

from __future__ import annotations

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from openlab import files
from openlab.ledger.objects import Objects
from openlab.studies.data import columns, places, split, tables
from openlab.studies.data.split import EXPLORATION, FOLD, HOLDOUT
from openlab.studies.plans.plan import Plan
from openlab.workspace import Workspace


def materialise(workspace: Workspace, name: str, plan: Plan, source: Path) -> dict[str, Any]:
    """Returns the data of the `dataset` node."""
    objects = Objects(workspace.objects)
    table = tables.read(source, columns.named(plan.data), plan.data.sheet)
    frame = columns.typed(table, plan.data, plan.is_temporal, plan.has_classes)
    rows = split.assign(frame, plan)
    research = rows[rows[FOLD] != HOLDOUT]
    exploration = split.plain(rows[rows[FOLD] == EXPLORATION])
    holdout = to_bytes(rows[rows[FOLD] == HOLDOUT])
    holdout_digest = hashlib.sha256(holdout).hexdigest()
    files.write(places.holdout(workspace, holdout_digest), holdout, 0o600)
    files.write(places.exploration(workspace, name), exploration.to_csv(index=False).encode())
    return {
        "pool": _pool(frame),
        "columns": list(frame.columns),
        "notes": table.notes,
        "rows": len(rows),
        "research_rows": len(research),
        "holdout_rows": len(rows) - len(research),
        "exploration_rows": len(exploration),
        "research": objects.put(to_bytes(research)),
        "holdout": holdout_digest,
        "steps": _stage(objects, research, plan),
    }


def to_bytes(frame: pd.DataFrame) -> bytes:
    return bytes(frame.to_parquet(index=False))


def load(objects: Objects, ref: str) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(objects.get(ref)))


def _pool(frame: pd.DataFrame) -> str:
    """The same for the same rows, in whatever order."""
    hashes = pd.util.hash_pandas_object(frame[sorted(frame.columns)], index=False)
    return hashlib.sha256(np.sort(hashes.to_numpy()).tobytes()).hexdigest()[:16]


def _stage(objects: Objects, research: pd.DataFrame, plan: Plan) -> list[dict[str, Any]]:
    """What each process of a trial is given, and how many predictions it owes.

    A tabular fold gets a process of its own, which never holds a target that it predicts.
    """
    folds = research[FOLD].to_numpy()
    if plan.is_temporal:
        starts = [int(np.argmax(folds == fold)) for fold in range(plan.split.folds)]
        rows = objects.put(to_bytes(split.plain(research)))
        return [{"inputs": {"rows": rows}, "starts": starts, "owes": len(research) - starts[0]}]
    steps = []
    for fold in range(plan.split.folds):
        train = split.plain(research[folds != fold])
        predict = split.plain(research[folds == fold]).drop(columns=plan.data.target)
        inputs = {"train": objects.put(to_bytes(train)), "predict": objects.put(to_bytes(predict))}
        steps.append({"inputs": inputs, "owes": len(predict)})
    return steps
