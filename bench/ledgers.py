"""Grows a ledger quickly, to sizes that a benchmark needs."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from openlab.ledger.nodes import Entry, encode, link


def extend(ledger_file: Path, entries: Iterable[Entry]) -> None:
    """The nodes are chained as the gate chains them, in one transaction and past no guard."""

    def rows(seq: int, head: bytes) -> Iterator[tuple[int, str, str, str, bytes]]:
        for entry in entries:
            body = encode(seq := seq + 1, time.time(), entry)
            yield seq, entry.kind, entry.topic, body, (head := link(head, body.encode()))

    with closing(sqlite3.connect(ledger_file)) as db, db:
        db.execute("PRAGMA cache_size = -500000")
        end = db.execute("SELECT seq, hash FROM nodes ORDER BY seq DESC LIMIT 1").fetchone()
        db.executemany("INSERT INTO nodes VALUES (?, ?, ?, ?, ?)", rows(*end))
