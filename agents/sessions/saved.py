"""Reads what a CLI would know if it resumed a session. It blocks, and the files may be hostile.

Each reader gives the rows that hold `mark`, in order, as JSON that `spelt` can be found in. It
gives None if there is no conversation to resume.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from openlab.agents.sessions.tail import Tail


def spelt(text: str) -> str:
    return json.dumps(text.strip())[1:-1]


def _rows(file: Tail) -> Iterator[dict[str, Any]]:
    for line in file.lines():
        with suppress(ValueError, RecursionError):  # A full disk leaves torn lines.
            if isinstance(row := json.loads(line), dict):
                yield row


def _holding(mark: str, content: object) -> str:
    return text if mark in (text := json.dumps(content)) else ""


def by_claude(file: Tail, mark: str) -> str | None:
    """Rows name their parents, and only the line that leads to the last one counts."""
    rows: dict[str, tuple[str, str]] = {}
    last = ""
    for row in _rows(file):
        if row.get("uuid") and not row.get("isSidechain"):
            parent = row.get("parentUuid") or row.get("logicalParentUuid")  # Across a compaction.
            last = str(row["uuid"])
            rows[last] = (str(parent), _holding(mark, row.get("message") or row.get("attachment")))
    if not rows:
        return None
    line = []
    while last in rows:
        last, text = rows.pop(last)
        line.append(text)
    return "".join(reversed(line))


def by_codex(file: Tail, mark: str) -> str | None:
    items = (row.get("payload") for row in _rows(file) if row.get("type") == "response_item")
    texts = [_holding(mark, item) for item in items]
    return "".join(texts) if texts else None
