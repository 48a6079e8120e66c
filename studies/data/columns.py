"""Gives a table's columns their types, and checks the ones that the plan names."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from openlab.errors import Refusal
from openlab.studies.data import dates, numbers
from openlab.studies.data.limits import bad_data
from openlab.studies.data.tables import RawTable
from openlab.studies.plans.plan import Data

_TIME_NAMES = re.compile(r"date|time|timestamp|datetime|ds|day|month|year|t", re.IGNORECASE)
_AS_A_NUMBER = r"-?(0|[1-9]\d{0,14})([.,]\d+)?"
_MARKS = {"point": ".", "comma": ","}


def named(data: Data) -> list[str]:
    return [name for name in (data.target, data.time, data.group, *data.known) if name]


def require(table: RawTable, names: list[str]) -> None:
    for name in names:
        if name not in table.cells:
            raise bad_data(f"{table.name} has no column named {name!r}", listed(table))
    if len(set(names)) < len(names):
        raise bad_data("one column is named as two of target, time and group", listed(table))


def listed(table: RawTable) -> str:
    names = [name[:40] for name in table.cells]
    return f"Its columns are: {', '.join(names[:40])}{', ...' if names[40:] else '.'}"


def likely_time(table: RawTable) -> str | None:
    names = [name for name in table.cells if _TIME_NAMES.fullmatch(name)]
    return names[0] if len(names) == 1 else None


def as_times(table: RawTable, name: str) -> pd.Series:
    """The column, as a plan that named it for its `time` would read it."""
    return _Reader(table, Data(target=""), Settled()).time(name, None)


def kinds(frame: pd.DataFrame) -> dict[str, str]:
    """What later rows must be read as, to go with these."""
    names = {"i": "number", "f": "number", "b": "flag", "M": "time"}
    return {name: names.get(frame[name].dtype.kind, "text") for name in frame.columns}


@dataclass(frozen=True)
class Settled:
    """What other rows of the study have settled about reading these."""

    texts: Collection[str] = ()  # Labels that are text in another of its files.
    first_years: Mapping[str, int] = field(default_factory=dict)  # For years of two digits.
    may_be_amount: bool = False  # The target, whose metric is the person's own.
    is_replay: bool = False  # The first release's rows are made again, to match a stored hash.

    def after(self, frame: pd.DataFrame, time: str | None) -> Settled:
        """With the centuries of these rows."""
        years = {n: c.dt.year for n, c in frame.items() if c.dtype.kind == "M" and c.notna().any()}
        if time and time not in years and frame[time].between(1700, 2200).all():
            years[time] = frame[time]
        ends = {str(name): (int(each.min()), int(each.max())) for name, each in years.items()}
        first = {name: dates.century_around(*two, name == time) for name, two in ends.items()}
        return self if self.is_replay else replace(self, first_years=first)


def labels_that_are_text(
    table: RawTable, data: Data, has_classes: bool, settled: Settled
) -> list[str]:
    """Of the target and the group. A label is a number only if that changes nothing about it."""

    def is_text(name: str, text: pa.ChunkedArray) -> bool:
        if name == data.target and settled.may_be_amount:
            return numbers.are_most(text) and numbers.may_be_codes(text)
        return numbers.are_most(text) and not numbers.are_plain(text)

    names = (data.target if has_classes else None, data.group)
    return [n for n in names if n and n in table.cells and is_text(n, table.cells[n])]


def typed(
    table: RawTable,
    data: Data,
    in_time: bool,
    has_classes: bool,
    like: Mapping[str, str] | None = None,
    needs_target: bool = True,
    settled: Settled | None = None,
) -> pd.DataFrame:
    """The table as study code sees it, indexed by row. A temporal one is in time order.

    With `like`, it has just those columns, of those kinds.
    """
    require(table, named(data))
    require(table, list(like or ()))
    settled = settled or Settled()
    reader, typed = _Reader(table, data, settled), {}
    texts = [*labels_that_are_text(table, data, has_classes, settled), *settled.texts]
    kind_of = like or dict.fromkeys(texts, "text")
    for name in like or table.cells:
        if name == data.target:
            typed[name] = reader.target(name, has_classes, needs_target, kind_of.get(name))
        elif name == data.time:
            typed[name] = reader.time(name, kind_of.get(name))
        elif name == data.group:
            typed[name] = reader.label(name, kind_of.get(name))
            table.refuse_any(name, typed[name].isna(), "is empty", "Give every row its group.")
        else:
            typed[name] = reader.as_kind(name, like[name]) if like else reader.inferred(name)
    frame = pd.DataFrame(typed, copy=False)
    if not in_time:
        return frame
    order = [name for name in (data.time, data.group) if name]
    if (is_again := frame.duplicated(order)).any():
        same = (frame[order] == frame.loc[is_again.idxmax(), order]).all(axis=1)
        table.refuse_any(
            order[0],
            is_again,
            f"is there twice, first on line {table.lines[same.idxmax()]}",
            "Keep one row for each time, or name the column that tells series apart as the group.",
        )
    return frame.sort_values(order)


class _Reader:
    def __init__(self, table: RawTable, data: Data, settled: Settled) -> None:
        self.table, self.order, self.settled = table, data.dates, settled
        self.target_name = data.target
        self.numbers = numbers.Reader(table, _MARKS.get(data.decimal or ""))

    def inferred(self, name: str) -> pd.Series:
        text = self.table.cells[name]
        if (flags := _flags(text)) is not None:
            return flags
        if numbers.are_most(text) and not numbers.is_id(text):
            values = self.numbers.column(name)
            if not len(odd := np.flatnonzero(np.isnan(values) & ~numbers.is_blank(text))):
                return _whole_if_so(values)
            line = self.table.lines[odd[0]]
            self.table.notes.append(f"{name} is read as text: line {line} has no number there.")
        elif dates.are_most(text):
            with suppress(Refusal):
                return self._dates(name)
            self.table.notes.append(f"{name} is read as text, since not all are clearly dates.")
        return _text(text)

    def as_kind(self, name: str, kind: str) -> pd.Series:
        text = self.table.cells[name]
        if kind == "time":
            return self._dates(name)
        if kind == "text":
            return _text(text)
        values = _flags(text)
        values = _whole_if_so(self.numbers.column(name)) if values is None else values
        is_bad = values.isna() & ~numbers.is_blank(text)
        self.table.refuse_any(name, is_bad, f"is not a {kind}", "Correct it, or leave it empty.")
        return values

    def label(self, name: str, kind: str | None) -> pd.Series:
        """A class or a group, where `NA` is a name like any other."""
        values = self.as_kind(name, kind) if kind else self.inferred(name)
        text = self.table.cells[name]
        is_amount = self.settled.may_be_amount and name == self.target_name
        if kind == "number" and not (self.settled.is_replay or is_amount) and _flags(text) is None:
            self._require_kept_apart(name, values)
        if kind == "text" and numbers.are_most(text) and numbers.have_equals(text):
            self.table.notes.append(
                f"{name} has labels that would be equal as numbers, as 1.1 and 1.10 would. "
                "They are kept apart."
            )
        # A code such as 1.2.10 passes for a date.
        is_date = values.dtype.kind == "M" and not kind
        if is_date and (name == self.target_name or values.nunique() < len(text.unique())):
            return _text(text)
        is_lost = values.isna() & np.asarray(pc.not_equal(text, ""))
        return _text(text) if is_lost.any() and not kind else values

    def _require_kept_apart(self, name: str, values: pd.Series) -> None:
        """The study's labels are numbers. These must not become one of them, or one another."""
        text = self.table.cells[name]
        spelt = text.to_pandas()
        is_other = values.notna() & (spelt != spelt.groupby(values).transform("first"))
        is_other |= (spelt != "") & ~spelt.str.fullmatch(_AS_A_NUMBER)
        what = "is not written like the other labels, which are plain numbers"
        self.table.refuse_any(
            name, is_other, what, "Write each label in one way, as the study does."
        )

    def target(self, name: str, has_classes: bool, is_needed: bool, kind: str | None) -> pd.Series:
        is_empty = np.asarray(pc.equal(self.table.cells[name], ""))
        if is_needed:
            self.table.refuse_any(name, is_empty, "is empty", "Fill it in, or remove the row.")
        if has_classes:
            return self.label(name, kind)
        values = self.numbers.column(name)
        fix = "Put a number there or remove the row. For classes, choose the metric accuracy."
        self.table.refuse_any(name, np.isnan(values) & ~is_empty, "is not a number", fix)
        return pd.Series(values)

    def time(self, name: str, kind: str | None) -> pd.Series:
        text = self.table.cells[name]
        self.table.refuse_any(name, numbers.is_blank(text), "has no time", "Give every row one.")
        if not numbers.are_most(text) or (kind != "number" and dates.with_dashes(text, self.order)):
            return self._dates(name, is_series=True)
        values = self.numbers.column(name)
        self.table.refuse_any(name, np.isnan(values), "is no number", "Write it like the others.")
        if (times := dates.from_numbers(name, values)) is not None:
            return times
        if not kind or name in self.settled.first_years:
            values = dates.years_in_full(name, values, self.settled.first_years.get(name))
        return _whole_if_so(values)

    def _dates(self, name: str, is_series: bool = False) -> pd.Series:
        first_year = self.settled.first_years.get(name)
        is_series = is_series and not self.settled.is_replay
        return dates.column(self.table, name, self.order, first_year, is_series)


def _whole_if_so(values: np.ndarray) -> pd.Series:
    """By value and not by spelling, since a spreadsheet saves 12.0 as 12."""
    is_whole = (values == np.round(values)).all() and np.abs(values).max() < 2**53
    return pd.Series(values.astype(np.int64) if is_whole else values)


def _flags(text: pa.ChunkedArray) -> pd.Series | None:
    lower = pc.ascii_lower(text)
    is_true, is_false = (np.asarray(pc.equal(lower, word)) for word in ("true", "false"))
    is_flag = is_true | is_false
    if is_flag.all():
        return pd.Series(is_true)
    if is_flag.any() and (is_flag | numbers.is_blank(text)).all():
        return pd.Series(np.where(is_flag, is_true, np.nan))
    return None


def _text(text: pa.ChunkedArray) -> pd.Series:
    return pc.if_else(pc.equal(text, ""), None, text).to_pandas()
