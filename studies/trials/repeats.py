"""The guard on further seeds of a trial, which are not counted as trials."""

from __future__ import annotations

from openlab.errors import Refusal
from openlab.ledger.nodes import Entry
from openlab.ledger.record import Record
from openlab.studies.plans.plan import SEEDS_MAX
from openlab.studies.trials.references import Side


def require_allowed(seeds: int) -> None:
    if seeds > SEEDS_MAX:
        raise Refusal(
            "not-allowed",
            f"a trial has at most {SEEDS_MAX} seeds, not {seeds}",
            "Nothing ran. Adding seeds until a gain shows would be a search of its own.",
            "Work with the seeds that it has.",
        )


def guard_repeat(record: Record, entry: Entry) -> None:
    """A repeat adds the next seed. None can be skipped, dropped or run again for a better score."""
    before, after = Side.of(record, record.get(entry.data["of"])), Side("", entry.data)
    require_allowed(after.seeds)
    if any(after.by_seed(m)[:-1] != before.by_seed(m) for m in before.scores["metrics"]):
        raise Refusal(
            "not-allowed",
            f"this repeat does not add one seed to those of {entry.data['of']}",
            "Nothing was written.",
            "Run `openlab study repeat` again.",
        )
