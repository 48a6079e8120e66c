"""Runs inside a trial's sandbox: calls the study's code, and writes its predictions.

It is a script that imports nothing of Openlab. Nothing that it writes is trusted.
"""

from __future__ import annotations

import importlib
import json
import os
import random
import sys
import traceback
from typing import Any

import numpy as np
import pandas as pd


def _features(study: Any, view: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
    table = study.features(view.copy(), dict(params))
    if not hasattr(table, "__len__") or len(table) != len(view):
        sys.exit(f"features() must return a DataFrame with all {len(view)} rows of its view.")
    table = pd.DataFrame(table)
    if table.index.sort_values().equals(view.index):  # Sorting or grouping may have moved rows.
        return table.sort_index()
    return table.reset_index(drop=True)


def _predict(
    study: Any, params: dict[str, Any], x: pd.DataFrame, y: pd.Series, new: pd.DataFrame
) -> list[Any]:
    model = study.model(dict(params))
    model.fit(x, y)
    return list(np.asarray(model.predict(new)).reshape(-1).tolist())


def _temporal(study: Any, task: dict[str, Any], inputs: str) -> list[Any]:
    rows = pd.read_parquet(f"{inputs}/rows")
    x, y = _features(study, rows, task["params"]), rows[task["target"]]
    starts = task["starts"]
    # Lags leave the first rows incomplete. Later gaps are the model's to handle.
    first = int(x.iloc[: starts[0]].notna().all(axis=1).to_numpy().argmax())
    predictions = []
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        past = slice(first, start)
        predictions += _predict(study, task["params"], x[past], y[past], x[start:end])
    return predictions


def _tabular(study: Any, task: dict[str, Any], inputs: str) -> list[Any]:
    train, new = pd.read_parquet(f"{inputs}/train"), pd.read_parquet(f"{inputs}/predict")
    y = train.pop(task["target"])
    x = _features(study, pd.concat([train, new], ignore_index=True), task["params"])
    return _predict(study, task["params"], x[: len(train)], y, x[len(train) :])


def main() -> None:
    inputs, out = os.environ["OPENLAB_IN"], os.environ["OPENLAB_OUT"]
    with open(f"{inputs}/task") as file:
        task = json.load(file)
    random.seed(task["seed"])
    np.random.seed(task["seed"])
    top = os.getcwd()
    os.chdir(task["study"])
    sys.path[:1] = [os.getcwd(), top]
    try:
        study = importlib.import_module("model")
        predictions = (_temporal if task["starts"] else _tabular)(study, task, inputs)
    except Exception:
        sys.exit(traceback.format_exc().replace(f"{top}/", ""))
    with open(f"{out}/predictions.json", "w") as file:
        json.dump(predictions, file, default=str)


if __name__ == "__main__":
    main()
