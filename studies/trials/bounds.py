"""What keeps a scored result from being best: a plan's bounds on further metrics, or a new seed."""

from __future__ import annotations

from collections.abc import Mapping

from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.nodes import BoundData, Estimate, Scores
from openlab.studies.trials.references import Side


def worded(name: str, bound: BoundData) -> str:
    ends = {"at least": bound.get("at_least"), "at most": bound.get("at_most")}
    said = (f"{words} {end:g}" for words, end in ends.items() if end is not None)
    return f"{name} {' and '.join(said)}"


def broken(bounds: Mapping[str, BoundData], metrics: Mapping[str, Estimate]) -> list[str]:
    """A metric that was not given is outside its bound."""
    found = []
    for name, bound in bounds.items():
        value = metrics[name]["value"] if name in metrics else None
        if value is None or not bound.get("at_least", value) <= value <= bound.get(
            "at_most", value
        ):
            has = "no number for it" if value is None else f"{value:g}"
            found.append(f"the plan needs {worded(name, bound)}, and it has {has}")
    return found


def of(record: Record, scored: Node[Scores]) -> list[str]:
    """Over all its seeds."""
    bounds, reseeded = scored.data.get("bounds"), scored.data.get("reseeded")
    found = broken(bounds, Side.of(record, scored).scores["metrics"]) if bounds else []
    return [*found, reseeded] if reseeded else found
