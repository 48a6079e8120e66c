"""Reads a user's file into a table of text, which `columns` then gives types."""

from __future__ import annotations

import csv
import io
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from openlab import files
from openlab.errors import Refusal


def bad_data(message: str, fix: str) -> Refusal:
    return Refusal("bad-data", message, "The data was not taken in. Nothing was recorded.", fix)


@dataclass(frozen=True)
class RawTable:
    name: str
    frame: pd.DataFrame  # Text, indexed by the line on which each row stands in the file.


def read(path: Path) -> RawTable:
    try:
        text = files.decode(path.read_bytes())
    except OSError as error:
        raise bad_data(f"{path} cannot be read: {error.strerror}", "Check the path.") from None
    if "\0" in text or not text.strip():
        raise bad_data(f"{path.name} is empty, or is not text", "Save the table as CSV.")
    separator = max(",;\t|", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=separator)
    try:
        numbered = [(reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise bad_data(f"{path.name}, line {reader.line_num}: {error}", "Mend that line.") from None
    rows = {line: row for line, row in numbered if any(map(str.strip, row))}
    if len(rows) < 2:
        raise bad_data(f"{path.name} has no rows", "Give it a header line, and rows below that.")
    header = [name.strip() for name in rows.pop(min(rows))]
    if twice := sorted({name for name in header if header.count(name) > 1}):
        raise bad_data(f"{path.name} has two columns named {twice[0]!r}", "Rename one of them.")
    for line, row in rows.items():
        if len(row) != len(header):
            raise bad_data(
                f"{path.name}, line {line}: {len(row)} cells, under a header of {len(header)}",
                f"Give every row the header's cells, and quote a cell that holds {separator!r}.",
            )
    frame = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
    return RawTable(path.name, frame.apply(lambda column: column.str.strip()))
