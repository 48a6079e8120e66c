"""Tests one result against a baseline, corrected for every trial on the same data."""

from __future__ import annotations

from typing import Any

import numpy as np

from openlab.ledger.nodes import Node
from openlab.ledger.objects import Objects
from openlab.ledger.record import Record
from openlab.studies.data.materialise import load
from openlab.studies.data.split import UNIT
from openlab.studies.statistics import batches
from openlab.studies.statistics.metrics import METRICS
from openlab.studies.trials import count


def judge(
    record: Record, objects: Objects, result: Node, name: str, against: str, better_by: float
) -> dict[str, Any]:
    """Is `result` better than the baseline `against` by more than `better_by` of this metric?"""
    metric = METRICS[name]
    baseline = load(objects, result.data["baseline_losses"][against])
    units, reference = baseline[UNIT].to_numpy(), baseline[name].to_numpy()
    step = better_by if metric.higher_is_better else -better_by
    margin = reference.mean() - metric.mean_loss(metric.value(reference.mean()) + step)

    def gain(node: Node) -> np.ndarray:
        return np.asarray(reference - load(objects, node.data["losses"])[name].to_numpy() - margin)

    results = record.nodes("result", result.topic)
    peers = [node for node in results if node.data["scored"] == result.data["scored"]]
    gains = np.array([batches.sums(gain(node), units, batches.TEST_BATCHES) for node in peers])
    p = batches.corrected_p(gains[[node.id for node in peers].index(result.id)], [gains])
    # A trial that was scored on other rows cannot be paired, so it is paid for by Bonferroni.
    p = min(1.0, p * (1 + len(results) - len(peers)))
    if p <= batches.ALPHA:
        verdict = "supported"
    else:
        verdict = "refuted" if batches.interval(gain(result), units).high < 0 else "inconclusive"
    return {"verdict": verdict, "p": p, "selected_from": count.used(record, result.topic)}
