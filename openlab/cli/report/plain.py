"""The report as lines for a terminal."""

from __future__ import annotations

import string
import textwrap
from collections.abc import Iterator, Sequence

from openlab.cli.render import text
from openlab.cli.report.blocks import Block, Code, Heading, Plot, Quote, Table, Words

_PLOT_ROWS = 9


def lines(blocks: Sequence[Block], width: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Heading(words, level):
                yield from [""] * (level > 1)
                yield words.upper() if level == 2 else words
            case Words(words, label):
                yield from _wrapped(f"{label} {words}", width, "  ", "    ")
            case Table(rows):
                yield from _table(rows, width)
            case Quote(words):
                for line in words.strip().split("\n"):
                    yield from _wrapped(line, width, "  | ", "  | ") or ["  |"]
            case Code(code):
                yield from (f"      {line.expandtabs(4)}" for line in code)
            case Plot():
                yield from _plot(block, width)


def _wrapped(words: str, width: int, first: str, rest: str) -> list[str]:
    words = text.harmless(words).strip()
    return textwrap.wrap(words, width, initial_indent=first, subsequent_indent=rest)


def _table(rows: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """The last column is wrapped."""
    starts = text.table([(*row[:-1], "|") for row in rows], "  ")
    for start, row in zip(starts, rows, strict=True):
        margin = len(start) - 1
        yield from _wrapped(row[-1], max(width, margin + 24), start[:-1], " " * margin) or [
            start[:-1].rstrip()
        ]


def _plot(plot: Plot, width: int) -> Iterator[str]:
    (low, high), count = plot.span(), len(plot.points)
    columns = min(max(4 * count, 32), max(width - 40, 10))
    marks = {b: string.ascii_letters[i % 52] for i, b in enumerate(plot.branches)}
    grid, beside = [[" "] * columns for _ in range(_PLOT_ROWS + 1)], [""] * (_PLOT_ROWS + 1)

    def row_of(value: float) -> int:
        return round((high - min(max(value, low), high)) / (high - low) * (_PLOT_ROWS - 1))

    for name, value in plot.baselines.items():
        if low <= value <= high:
            grid[row_of(value)] = ["·"] * columns
            beside[row_of(value)] += f" {name}"
    grid[-1] = ["─"] * columns
    for index, (_, branch, score, *_) in enumerate(plot.points):
        column = (2 * index + 1) * columns // (2 * count)
        if score is None:
            grid[-1][column] = "!"
        else:
            mark = "↑" if score > high else "↓" if score < low else marks[branch]
            grid[row_of(score)][column] = mark
    labels = {0: text.number(high), _PLOT_ROWS - 1: text.number(low)}
    yield f"  {plot.caption}"
    for index, cells in enumerate(grid):
        edge = "└" if index == _PLOT_ROWS else "┤" if index in labels else "│"
        yield f"  {labels.get(index, ''):>9} {edge}{''.join(cells)}{beside[index]}".rstrip()
    key = [f"trials {plot.points[0].trial} to {plot.points[-1].trial}"]
    key += [f"{mark} {branch}" for branch, mark in marks.items()]
    key += ["! failed"] * (len(plot.scores) < count)
    key += ["↑↓ off the scale"] * any(not low <= score <= high for score in plot.scores)
    yield from _wrapped(", ".join(key), width, " " * 13, " " * 13)
