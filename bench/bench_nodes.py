"""A record of a million nodes, most of them agents' charges."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from bench import ledgers
from bench.measure import Comparison, medians_s, scratch_lab
from openlab.ledger.nodes import Entry
from openlab.workspace import Workspace
from tests.support.lab import Lab
from tests.support.studies import quick_study

FEW, MANY = 1000, 1_000_000


def charges(count: int) -> Iterator[Entry]:
    for number in range(count):
        tokens = {"input": number * 90, "output": number * 7, "cache_read": number * 800}
        models = {"claude-sonnet": {"tokens": tokens, "microusd": number * 615}}
        yield Entry(
            "charge", f"agent:{number // 500:012x}", {"models": models, "estimated": [0, 0]}
        )


def grow(lab: Lab, nodes: int) -> None:
    quick_study(lab)
    for lags in (1, 2, 3):
        lab.ok(f"study run s --set lags={lags}")
    lab.signed("person pin")
    lab.ok("supervisor stop")
    ledgers.extend(
        Workspace(lab.root).ledger_file, charges(nodes - lab.ok("study verify")["nodes"])
    )


def read_and_hash(ledger_file: Path) -> None:
    head = b""
    with closing(sqlite3.connect(ledger_file)) as db:
        for (body,) in db.execute("SELECT CAST(body AS BLOB) FROM nodes ORDER BY seq"):
            head = hashlib.sha256(head + body).digest()


def run() -> Iterator[Comparison]:
    with scratch_lab() as small, scratch_lab() as large:
        grow(small, FEW)
        grow(large, MANY)

        def verify() -> None:
            assert large.ok("study verify")["nodes"] == MANY

        floor = partial(read_and_hash, Workspace(large.root).ledger_file)
        times = medians_s(verify, floor, rounds=3)
        yield Comparison("verify a million nodes / read and hash them", *times, "s", at_most=3)
        times = medians_s(*(partial(lab.ok, "study status s") for lab in (large, small)))
        yield Comparison("study status, a million nodes / a thousand", *times, "s", at_most=2)
