"""Decides which rows are held out, which may be read, and which are scored in which fold."""

from __future__ import annotations

import numpy as np
import pandas as pd

from openlab.studies.data.limits import bad_data
from openlab.studies.plans.plan import Plan

# Columns that Openlab adds to the stored rows. Study code never sees them.
UNIT = "__unit__"  # Rows that stay together: a time, a group, or one row. Numbered in order.
FOLD = "__fold__"
EXPLORATION, HOLDOUT = -1, -2  # In FOLD, beside the folds from 0.


def assign(frame: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """`frame` with UNIT and FOLD, in the order of its units."""
    units = _units(frame, plan)
    count = int(units.max()) + 1
    research = count - round(count * plan.split.holdout)
    exploration = round(research * plan.split.exploration)
    if research == count or exploration < 2 or research - exploration < plan.split.folds:
        what = "times" if plan.is_temporal else "groups" if plan.data.group else "rows"
        raise bad_data(
            f"{count} {what} are too few for a holdout, exploration and {plan.split.folds} folds",
            "Use more data, or fewer folds in [split].",
        )
    folds = (units - exploration) * plan.split.folds // (research - exploration)
    folds = np.select([units < exploration, units >= research], [EXPLORATION, HOLDOUT], folds)
    marked = frame.assign(**{UNIT: units, FOLD: folds})
    return marked.sort_values(UNIT, kind="stable").reset_index(drop=True)


def _units(frame: pd.DataFrame, plan: Plan) -> np.ndarray:
    if plan.is_temporal:
        return np.asarray(pd.factorize(frame[plan.data.time], sort=True)[0])
    group = plan.data.group
    units = pd.factorize(frame[group], sort=True)[0] if group else np.arange(len(frame))
    return np.asarray(np.random.default_rng(plan.split.seed).permutation(units.max() + 1)[units])


def plain(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=[UNIT, FOLD]).reset_index(drop=True)
