"""Decides which rows are held out, which may be read, and which are scored in which fold."""

from __future__ import annotations

import numpy as np
import pandas as pd

from openlab.studies.data import fingerprints
from openlab.studies.data.limits import bad_data
from openlab.studies.plans.plan import Plan

# Columns that Openlab adds to the stored rows. Study code never sees them.
UNIT = "__unit__"  # Rows that stay together: a time, a group, or one row. Numbered in order.
FOLD = "__fold__"
EXPLORATION, HOLDOUT = -1, -2  # In FOLD, beside the folds from 0.
UNKNOWN, OPEN, SCORED, HELD = -1, 0, 1, 2  # A row's part, before folds. Higher is more secret.


def units_of(frame: pd.DataFrame, plan: Plan) -> np.ndarray:
    """Numbers times in order, and groups or rows by lot. The file's order changes nothing."""
    group = plan.data.group
    if plan.is_temporal or (plan.split.holdout_from and not group):
        return np.asarray(pd.factorize(frame[plan.data.time], sort=True)[0])
    if group:
        units = pd.factorize(frame[group], sort=True)[0]
    else:
        units = fingerprints.of_rows(frame, sorted(frame.columns)).argsort(kind="stable").argsort()
    return np.asarray(np.random.default_rng(plan.split.seed).permutation(units.max() + 1)[units])


def by_unit(parts: np.ndarray, units: np.ndarray, plan: Plan) -> np.ndarray | None:
    """Each unit's part, from its rows'. None if that would part a unit, or disorder time."""
    of_unit, is_known = np.full(units.max() + 1, UNKNOWN), parts != UNKNOWN
    np.maximum.at(of_unit, units, parts)
    if (of_unit[units] != parts)[is_known].any():
        return None
    if plan.is_temporal and (np.diff(of_unit[of_unit != UNKNOWN]) < 0).any():
        return None
    return of_unit


def own(given: np.ndarray, units: np.ndarray, plan: Plan) -> np.ndarray:
    """Each unit's part under this plan alone. Its fractions decide what is not `given`."""
    if (parts := by_unit(given, units, plan)) is not None:
        rest = np.flatnonzero(parts <= OPEN)
        research = len(rest) - (0 if HELD in parts else round(len(rest) * plan.split.holdout))
        exploration = research if SCORED in parts else round(research * plan.split.exploration)
        places = np.arange(len(rest))
        parts[rest] = np.select([places < exploration, places < research], [OPEN, SCORED], HELD)
    if parts is None or (plan.is_temporal and (np.diff(parts) < 0).any()):
        raise bad_data(
            f"the split that you gave {fault(plan)}",
            "Give it training rows, then validation rows, then held-out rows."
            if plan.is_temporal
            else "Put all rows of a group in one part, or name no group.",
        )
    return parts


def fault(plan: Plan) -> str:
    """What is wrong when `by_unit` gives None."""
    if plan.data.group and not plan.is_temporal:
        return f"parts rows of one {plan.data.group}"
    return "does not go by time"


def assign(frame: pd.DataFrame, units: np.ndarray, parts: np.ndarray, plan: Plan) -> pd.DataFrame:
    """`frame` with UNIT and FOLD, in the order of its units. `parts` has one for each unit."""
    present = np.unique(units)
    exploration, scored, held = np.bincount(parts[present], minlength=3).tolist()
    if not held or exploration < 2 or scored < max(plan.split.folds, 2):
        what = "times" if plan.is_temporal else "groups" if plan.data.group else "rows"
        raise bad_data(
            f"{len(present)} {what} are too few: {exploration} to explore, {scored} to score in "
            f"{plan.split.folds} folds, and {held} to hold out",
            "Use more data, or change [split].",
        )
    place = np.zeros(len(parts), int)
    place[present[parts[present].argsort(kind="stable")]] = np.arange(len(present))
    units, parts = place[units], parts[units]
    folds = (units - exploration) * plan.split.folds // scored
    folds = np.select([parts == OPEN, parts == HELD], [EXPLORATION, HOLDOUT], folds)
    return in_order(frame.assign(**{UNIT: units, FOLD: folds}))


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values(UNIT, kind="stable").reset_index(drop=True)


def plain(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=[UNIT, FOLD]).reset_index(drop=True)
