"""Reads a sheet of an xlsx workbook as numbered rows of text."""

from __future__ import annotations

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from openlab.errors import Refusal
from openlab.studies.data import limits
from openlab.studies.data.limits import bad_data

Rows = Iterator[tuple[int, list[str]]]


def rows(path: Path, sheet: str | None) -> Rows:
    import openpyxl

    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
            unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            limits.check_bytes(f"{path.name}, unpacked,", unpacked, limits.WORKBOOK_BYTES_MAX)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield from _rows_of(_chosen(path.name, book, sheet))
    except Refusal:
        raise
    except Exception as error:  # A damaged workbook fails in any of the layers that it is made of.
        raise bad_data(
            f"{path.name} is damaged, or is an archive and no workbook: {error}",
            "Save the table as xlsx or CSV, outside any archive.",
        ) from None


def _chosen(name: str, book: Any, wanted: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted in sheets:
        return sheets[wanted]
    filled = [
        sheet
        for sheet in sheets.values()
        if sheet.sheet_state == "visible" and any(sum(map(bool, r)) > 1 for _, r in _rows_of(sheet))
    ]
    if wanted is None and len(filled) < 2:
        return (filled or book.worksheets)[0]
    raise bad_data(
        f"{name} has no sheet named {wanted!r}" if wanted else f"{name} has {len(filled)} tables",
        f"Choose with --sheet, or `sheet` under [data]: {', '.join(s.title for s in filled)}.",
    )


def _rows_of(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # Programs state them wrongly, and then rows would be lost.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if type(value) is int and set(cell.number_format) == {"0"}:  # 7, shown as 007.
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
