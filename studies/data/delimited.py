"""Reads CSV and its kin as numbered rows of text."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from openlab.studies.data.limits import bad_data

_SAMPLE_CHARACTERS = 1 << 17
_CELL_CHARACTERS_MAX = 1 << 20
_DECLARED = re.compile(r'"?sep=(.)"?\s*[\r\n]')  # How a file tells Excel its separator.


@dataclass(frozen=True)
class Delimited:
    path: Path
    encoding: str
    separator: str
    lines: int

    @classmethod
    def detect(cls, path: Path) -> Delimited:
        encoding, lines = _survey(path)
        with open(path, encoding=encoding, errors="replace", newline="") as file:
            sample = file.read(_SAMPLE_CHARACTERS)
        if sample.count("\0") > len(sample) // 4 or "\0" in sample[:16]:
            raise bad_data(f"{path.name} is not text", "Save it as CSV, Parquet or xlsx.")
        if sample.lstrip()[:2] in ('{"', "[{", "[\n", "{\n", "<?", "<!"):
            raise bad_data(f"{path.name} is JSON or markup", "Save it as CSV, Parquet or xlsx.")
        declared = _DECLARED.match(sample)
        # On a tie the comma loses: it may only be the decimal mark.
        separator = declared[1] if declared else max("\t;|,", key=lambda s: _fit(sample, s))
        return cls(path, encoding, separator, lines)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line on which it starts."""
        csv.field_size_limit(_CELL_CHARACTERS_MAX)
        with open(self.path, encoding=self.encoding, errors="replace", newline="") as file:
            reader = csv.reader(file, delimiter=self.separator, skipinitialspace=True, strict=True)
            line = 1
            try:
                for row in reader:
                    yield line, row
                    line = reader.line_num + 1
            except csv.Error as error:
                raise bad_data(
                    f"{self.path.name}, line {line}: the row cannot be read: {error}",
                    'Close every quote, and write a quote inside a quoted cell as "".',
                ) from None


def _survey(path: Path) -> tuple[str, int]:
    """The encoding, by the rule of `files.decode` but never holding the file, and its lines."""
    decoder, encoding = codecs.getincrementaldecoder("utf-8")(), "utf-8-sig"
    feeds = returns = 0
    with open(path, "rb") as file:
        if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-16"
        while chunk := file.read(1 << 22):
            feeds, returns = feeds + chunk.count(b"\n"), returns + chunk.count(b"\r")
            try:
                if encoding == "utf-8-sig":
                    decoder.decode(chunk)
            except UnicodeDecodeError:
                encoding = "cp1252"
    return encoding, feeds or returns


def _fit(sample: str, separator: str) -> tuple[float, bool]:
    """How many rows have the commonest width, and whether the first of those looks like names."""
    rows = []
    with suppress(csv.Error):
        text = io.StringIO(sample, newline="")
        for row in csv.reader(text, delimiter=separator, skipinitialspace=True):
            rows += [row] if len(row) > 1 else []
    if not rows:
        return 0, False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    first = next(row for row in rows if len(row) == width)
    return count, not any(cell[:1].isdigit() for cell in first)
