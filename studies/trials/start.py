"""The `start` baseline: the code and parameters as they were sealed. It is no counted trial."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from openlab.ledger.nodes import Node, canonical, digest
from openlab.ledger.record import Record
from openlab.studies.plans.plan import START
from openlab.studies.plans.seal import Sealed


def code(study: Sealed) -> tuple[str, dict[str, Any]]:
    """Its snapshot and parameters, which no amendment changes."""
    return study.seal.data["snapshot"], study.seal.data["plan"]["params"]


def is_run_by(study: Sealed, trial: Node) -> bool:
    """Then the trial's outcome serves for both."""
    return canonical([trial.data["snapshot"], trial.data["params"]]) == canonical(code(study))


def key(study: Sealed) -> str:
    """It is scored once, and again only after an amendment to what is scored, or to the limits."""
    return digest(
        "start", [study.seal.id, study.dataset.id, study.plan.digest("evaluation", "run")]
    )


def of(record: Record, study: Sealed) -> Node | None:
    """Its node, which has either scores or an `error`."""
    return record.last("start", study.name, key=key(study))


def beside(scores: Mapping[str, Any], start: Node | None) -> dict[str, Any]:
    """A trial's scores with `start` among the baselines, if it has a score."""
    if start is None or "error" in start.data:
        return dict(scores)
    return {**scores, "baselines": {**scores["baselines"], START: start.data["metrics"]}}
