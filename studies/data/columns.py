"""Gives a table's columns their types, and checks the ones that the plan names."""

from __future__ import annotations

import re
import warnings

import numpy as np
import pandas as pd

from openlab.errors import Refusal
from openlab.studies.data.tables import RawTable, bad_data
from openlab.studies.plans.plan import Data

_BLANKS = ["", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "#N/A"]
_TIME_NAMES = re.compile(r"date|time|timestamp|datetime|ds|day|month|year|t", re.IGNORECASE)


def require(table: RawTable, data: Data) -> None:
    have = list(table.frame.columns)
    for name in (data.target, data.time, data.group):
        if name is not None and name not in have:
            raise bad_data(
                f"{table.name} has no column named {name!r}", f"Use one of: {', '.join(have)}."
            )
    if data.target in (data.time, data.group):
        raise bad_data(f"{data.target!r} is the target and also the time or group", "Name another.")


def likely_time(table: RawTable) -> str | None:
    names = [name for name in table.frame.columns if _TIME_NAMES.fullmatch(name)]
    return names[0] if len(names) == 1 else None


def is_mostly_numbers(table: RawTable, name: str) -> bool:
    return bool(_numbers(table.frame[name]).notna().mean() > 0.5)


def typed(table: RawTable, data: Data, is_temporal: bool, has_classes: bool) -> pd.DataFrame:
    """The table as study code sees it: for a temporal study, in time order."""
    require(table, data)
    frame = table.frame.apply(_inferred)
    target = table.frame[data.target]
    _refuse_any(table, data.target, target == "", "is empty", "Fill it in, or remove the row.")
    if not has_classes:
        frame[data.target] = _numbers(target).astype(float)
        fix = "Put a number there or remove the row. For classes, choose the metric accuracy."
        _refuse_any(table, data.target, frame[data.target].isna(), "is not a number", fix)
    if data.group:
        is_empty = frame[data.group].isna()
        _refuse_any(table, data.group, is_empty, "is empty", "Give every row its group.")
    if data.time:
        frame[data.time] = _times(table, data.time)
    if is_temporal:
        assert data.time
        order = [name for name in (data.time, data.group) if name]
        fix = "Keep one row for each time, or name the column that tells series apart as the group."
        _refuse_any(table, data.time, frame.duplicated(order), "is there twice", fix)
        frame = frame.sort_values(order)
    return frame.reset_index(drop=True)


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers.where(np.isfinite(numbers))


def _inferred(column: pd.Series) -> pd.Series:
    numbers = _numbers(column)
    is_numeric = (numbers.notna() | column.isin(_BLANKS)).all() and numbers.notna().any()
    if is_numeric and not column.str.match(r"0\d").any():  # `007` is an id.
        return numbers
    return column.where(column != "")


def _times(table: RawTable, name: str) -> pd.Series:
    column = table.frame[name]
    if (numbers := _numbers(column)).notna().all():
        return numbers
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        times = pd.to_datetime(column, errors="coerce", utc=True, format="ISO8601")
    _refuse_any(table, name, times.isna(), "is not a time", "Write it as YYYY-MM-DD.")
    return times.dt.tz_localize(None)


def _refuse_any(table: RawTable, name: str, is_bad: pd.Series, what: str, fix: str) -> None:
    if is_bad.any():
        raise _bad_cell(table, name, int(is_bad.idxmax()), what, fix)


def _bad_cell(table: RawTable, name: str, line: int, what: str, fix: str) -> Refusal:
    cell = table.frame.at[line, name]
    return bad_data(f"{table.name}, line {line}: {name} {f'{cell!r} ' if cell else ''}{what}", fix)
