"""Reads numbers as people write them, under a decimal point or a decimal comma."""

from __future__ import annotations

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from openlab.studies.data.tables import RawTable

# In a column of numbers or times, these stand for no value. In a column of text they are text.
_BLANKS = pa.array(
    [
        *("", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "-", "--", "\u2013", "\u2014"),
        *("?", ".", "inf", "-inf", "+inf", "infinity", "-infinity"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv"),
    ]
)
_CURRENCY = "[$€£¥₹]"
_RESPELLINGS = (
    ("\u2212", "-"),
    (f"\\s*{_CURRENCY}\\s*", ""),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (r"\s*%$", "e-2"),
)
_SAMPLE_ROWS = 1000


def is_blank(text: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.is_in(pc.ascii_lower(text), _BLANKS))


def is_id(text: pa.ChunkedArray) -> bool:
    """Digits that a number would lose: `007`, or more of them than a float keeps."""
    return _has(text, r"^(0\d+|\d{16,})$")


def are_plain(text: pa.ChunkedArray) -> bool:
    """Whether these labels can be numbers and lose nothing: `3` or `3.0`, but not both."""
    labels = pa.chunked_array([text.filter(pc.not_equal(text, "")).unique()])
    fits = pc.match_substring_regex(labels, r"^-?(0|[1-9]\d{0,14})([.,]00?)?$")
    if not pc.all(fits).as_py():
        return False
    return len(np.unique(parse(pc.replace_substring(labels, ",", "."), "."))) == len(labels)


def of_labels(text: pa.ChunkedArray) -> np.ndarray:
    """What these would be as numbers, with NaN for a word."""
    return parse(text, _shown_by(text) or ".")


def have_equals(text: pa.ChunkedArray) -> bool:
    """Whether one number is written in two ways, as `345.1` and `345.10` are."""
    values = of_labels(pa.chunked_array([text.unique()]))
    values = values[np.isfinite(values)]
    return len(np.unique(values)) < len(values)


def may_be_codes(text: pa.ChunkedArray) -> bool:
    """A program writes an amount in one way, and amounts seldom recur as labels do."""
    distinct = pa.chunked_array([text.unique()])
    is_zero_below = pc.match_substring_regex(distinct, r"^-0([.,]0*)?$")  # Rounding leaves -0.0.
    return 2 * len(distinct) <= len(text) and have_equals(distinct.filter(pc.invert(is_zero_below)))


def parse(text: pa.ChunkedArray, mark: str) -> np.ndarray:
    """Floats under this decimal mark, with NaN for what is no number."""
    plain = rf"^[+-]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][+-]?\d+)?$"
    fits = pc.match_substring_regex(text, plain)
    if pc.all(pc.or_(fits, pc.equal(text, ""))).as_py() is False:  # With no cells, it is None.
        text = _respelled(text, mark)
        fits = pc.match_substring_regex(text, plain)
    text = pc.if_else(fits, pc.replace_substring(text, ",", ".") if mark == "," else text, None)
    values = np.asarray(text.cast(pa.float64()).to_numpy())
    return np.where(np.isfinite(values), values, np.nan)


def _respelled(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    if not pc.all(pc.string_is_ascii(text)).as_py():  # No-break spaces and full-width digits.
        text = pa.chunked_array([[unicodedata.normalize("NFKC", c) for c in text.to_pylist()]])
    for pattern, replacement in _RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    gap = "[ '\u2019" + ("," if mark == "." else ".") + "]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({gap}\d{{2,3}})*{gap}\d{{3}}([{mark}]\d*)?(e-2)?$"
    joined = pc.replace_substring_regex(text, gap, "")
    return pc.if_else(pc.match_substring_regex(text, grouped), joined, text)


def sample(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Some of the cells that hold a value, from all along the column."""
    rows = np.flatnonzero(~is_blank(text))
    return text.take(rows[:: 1 + len(rows) // _SAMPLE_ROWS])


def are_most(text: pa.ChunkedArray) -> bool:
    some = sample(text)
    return any(2 * np.isfinite(parse(some, mark)).sum() > len(some) for mark in ".,")


class Reader:
    """Reads a table's columns of numbers, each with the decimal mark that its cells show."""

    def __init__(self, table: RawTable, decimal: str | None) -> None:
        self.table, self.decimal = table, decimal

    def column(self, name: str) -> np.ndarray:
        text = self.table.cells[name]
        if mark := self.decimal or _shown_by(text):
            return parse(text, mark)
        values = parse(text, ".")
        if not _has(text, "[.,]"):
            return values
        # Every mark has three digits after it, as in 1.234 or 1,234.
        marks = {_shown_by(sample(other)) for other in self.table.cells.values()} - {None}
        if len(marks) == 1:
            return parse(text, str(marks.pop()))
        if self.table.separator == ";" or _has(text, ","):
            self.table.refuse_any(
                name,
                np.isfinite(values) & (values != parse(text, ",")),
                "could have a decimal mark or a thousands mark",
                "Name the decimal mark: --decimal point or --decimal comma, or `decimal` under "
                "[data].",
            )
        return values


def _has(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _shown_by(text: pa.ChunkedArray) -> str | None:
    """The mark under which more cells are numbers. All are tried only if a sample cannot tell."""
    for cells in (text[:_SAMPLE_ROWS], text):
        if _has(cells, "[.,]"):
            points, commas = (np.isfinite(parse(cells, mark)).sum() for mark in ".,")
            if points != commas:
                return "." if points > commas else ","
    return None
