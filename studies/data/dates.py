"""Reads dates and times as people write them. It never guesses between day and month."""

from __future__ import annotations

import functools
import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from openlab.studies.data import numbers
from openlab.studies.data.tables import RawTable

_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$"
_CLOCK = re.compile(
    r"[T ,]+(\d{1,2}):(\d\d)(:\d\d(?:[.,]\d+)?)? ?([ap]m)? ?(?:Z|UTC|GMT)?([+-]\d\d:?(?:\d\d)?)?$",
    re.IGNORECASE,
)
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b")
_SERIALS = (20_000, 70_000)  # A spreadsheet's days from 1954 to 2091.


def are_most(text: pa.ChunkedArray) -> bool:
    some = numbers.sample(text)[:100]
    return any(2 * _parse(some, order).notna().sum() > len(some) for order in ("dmy", "mdy"))


def column(table: RawTable, name: str, order: str | None) -> pd.Series:
    """Times, with NaT for a blank. One with a zone becomes UTC. Any other cell is refused."""
    text = table.cells[name]
    orders = [order] if order else ["dmy", "mdy"]
    readings = [_parse(text, each) for each in (orders[:1] if _is_iso(text) else orders)]
    best, *other = sorted(readings, key=lambda times: times.isna().sum())
    is_bad = best.isna().to_numpy() & ~numbers.is_blank(text)
    table.refuse_any(name, is_bad, "is not a date or a time", "Write it as YYYY-MM-DD.")
    if other and other[0].isna().equals(best.isna()):
        table.refuse_any(
            name,
            best.notna() & (best != other[0]),
            "is ambiguous: the day or the month could be first",
            "Say which: --dates dmy or --dates mdy, or `dates` under [data].",
        )
    return best


def from_numbers(name: str, values: np.ndarray) -> pd.Series | None:
    """Dates that were saved as 20240131, or in a column of dates as a spreadsheet's day count."""
    low, high = values.min(), values.max()
    if low >= 1700_00_00 and high < 2200_00_00 and (values % 1 == 0).all():
        digits = pd.Series(values.astype(int)).astype(str)
        times = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
        return times.astype("datetime64[us]") if times.notna().all() else None
    if "dat" in name.casefold() and _SERIALS[0] < low <= high < _SERIALS[1]:
        times = pd.to_datetime(pd.Series(values), unit="D", origin="1899-12-30")
        return times.dt.round("s").astype("datetime64[us]")
    return None


def spelt(time: object) -> str:
    return str(time).removesuffix(" 00:00:00")


def _is_iso(text: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.or_(pc.match_substring_regex(text, _ISO), pc.equal(text, ""))).as_py())


def _parse(text: pa.ChunkedArray, order: str) -> pd.Series:
    parts = []
    for start in range(0, len(text) or 1, 100_000):  # So few of them are Python objects at once.
        some = text[start : start + 100_000]
        cells = some.to_pylist() if _is_iso(some) else [_iso(c, order) for c in some.to_pylist()]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            times = pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")
        parts.append(times.tz_localize(None).as_unit("us").to_numpy())
    return pd.Series(np.concatenate(parts))


def _iso(cell: str, order: str) -> str:
    if (clock := _CLOCK.search(cell)) is None:
        return _iso_day(cell, order)
    hour, minute, second, half, zone = clock.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    day = _iso_day(cell[: clock.start()], order)
    return day and f"{day}T{hours:02}:{minute}{second.replace(',', '.')}{zone}"


@functools.lru_cache(1 << 16)
def _iso_day(cell: str, order: str) -> str:
    words = re.split(r"[\s,./年月日-]+", _WEEKDAY.sub("", cell.lower()).strip(" ,.日月"))
    if quarter := re.fullmatch(r"(\d{4})[ -]?q([1-4])", cell.lower()):
        words = [quarter[1], str(3 * int(quarter[2]) - 2)]
    if named := [at for at, word in enumerate(words) if word in _MONTH]:
        order = "mdy" if named[0] == 0 else "dmy"
        words[named[0]] = str(_MONTH[words[named[0]]])
    if len(words) == 2 and 4 in map(len, words) and (named or not re.search("[,. ]", cell)):
        words = [*sorted(words, key=len, reverse=True), "1"]  # A month stands for its first day.
    if len(words) != 3 or not all(word.isdecimal() for word in words):
        return ""
    part = dict(zip("ymd" if len(words[0]) == 4 else order, words, strict=True))
    if len(part["y"]) not in (2, 4):
        return ""
    year = int(part["y"]) + (0 if len(part["y"]) == 4 else 1900 if part["y"] > "68" else 2000)
    return f"{year:04}-{int(part['m']):02}-{int(part['d']):02}"
