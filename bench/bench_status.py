"""`openlab status` with 10,000 reported runs, beside the same study with 100."""

from collections.abc import Iterator
from functools import partial

from bench import ledgers
from bench.measure import Comparison, medians_s, scratch_lab
from openlab.ledger.nodes import Entry, Node, digest
from openlab.workspace import Workspace
from tests.support.external import External
from tests.support.lab import Lab


def like(run: Node, seed: int) -> Entry:
    receipt = {**run.data["receipt"], "origin": str(seed), "content": digest("numbers", seed)}
    values = {"fp32": {"acc": 0.9}, "int8": {"acc": 0.9 + seed % 7 / 100}}
    data = {**run.data, "receipt": receipt, "values": values, "settings": {"seed": seed}}
    return Entry(run.kind, run.topic, data, run.actor)


def grow(lab: Lab, runs: int) -> None:
    lab.ok("supervisor start")
    study = External(lab, "s").new()
    study.spec("lr", "0.1", source=study.file("c.yaml", "lr: 0.1"))
    study.established()
    lab.ok("supervisor stop")
    first = lab.nodes("run")[0]
    ledgers.extend(Workspace(lab.root).ledger_file, (like(first, n + 1) for n in range(3, runs)))
    assert lab.ok("status")["studies"][0]["findings"][0]["n"] == runs


def run() -> Iterator[Comparison]:
    with scratch_lab() as large, scratch_lab() as small:
        grow(large, 10_000)
        grow(small, 100)
        sides = [partial(lab.ok, "status") for lab in (large, small)]
        yield Comparison("status, 10,000 runs / 100", *medians_s(*sides), "s", at_most=3)
        large.ok("supervisor start")
        small.ok("supervisor start")
        yield Comparison("the same, with a supervisor", *medians_s(*sides), "s", at_most=3)
