"""What the record says of a study's trials."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from openlab.errors import Refusal
from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.looks import count as looks
from openlab.studies.plans.seal import Sealed
from openlab.studies.statistics.metrics import METRICS
from openlab.studies.trials import count


def value(result: Node, metric: str | None = None) -> float:
    return float(result.data["metrics"][metric or result.data["metric"]]["value"])


def best(outcomes: Iterable[Node], metric: str | None = None) -> Node | None:
    """The first of the best results, among those that were scored as the latest one was."""
    scored = [
        n for n in outcomes if n.kind == "result" and (not metric or metric in n.data["metrics"])
    ]
    if not scored:
        return None
    name = metric or scored[-1].data["metric"]
    sign = -1 if METRICS[name].higher_is_better else 1
    alike = (node for node in scored if node.data["scored"] == scored[-1].data["scored"])
    return min(alike, key=lambda result: sign * value(result, name))


def brief(result: Node | None, metric: str | None = None) -> dict[str, Any] | None:
    if result is None:
        return None
    metric = metric or result.data["metric"]
    return {
        "result": result.id,
        "trial": result.data["number"],
        "params": result.data["params"],
        "metric": metric,
        "reported": result.data.get("reported", False),
        **result.data["metrics"][metric],
    }


def report(outcome: Node, cached: bool) -> dict[str, Any]:
    """What `study run` answers. A failed trial is raised as its error."""
    if outcome.kind == "failure":
        error = Refusal.from_json(outcome.data["error"])
        if cached:
            error.meaning = "This same run failed before. It was not run or counted again."
        raise error
    shown = ("study", "params", "metric", "metrics", "baselines", "audit", "sandboxed", "seconds")
    fields = {name: outcome.data[name] for name in (*shown, "too_few_rows")}
    fields |= {
        "reported": outcome.data.get("reported", False),
        "notes": outcome.data.get("notes", []),
    }
    fields["artifacts"] = outcome.data.get("artifacts", {})
    return {"result": outcome.id, "trial": outcome.data["number"], "cached": cached, **fields}


def under_way(trial: Node, cached: bool) -> dict[str, Any]:
    """What `study run --detach` answers."""
    about = {key: trial.data.get(key) for key in ("study", "params", "compute")}
    numbered = {"job": trial.id, "trial": trial.data["number"], "cached": cached}
    return {"result": None, **numbered, **about}


def history(record: Record, study: Sealed) -> list[dict[str, Any]]:
    ended = {
        node.data["trial"]: node
        for kind in ("result", "failure")
        for node in record.nodes(kind, study.pool, study=study.name)
    }
    rows = []
    for trial in record.nodes("trial", study.pool, study=study.name):
        row = {key: trial.data[key] for key in ("params", "agent", "branch")}
        row |= {
            "trial": trial.data["number"],
            "about": trial.data.get("about", ""),
            "state": "running",
        }
        if outcome := ended.get(trial.id):
            if outcome.kind == "result":
                row |= {"state": "scored", **(brief(outcome) or {})}
            else:
                row |= {"state": "failed", "error": outcome.data["error"]["message"]}
        rows.append(row)
    return rows


def allowance(record: Record, pool: str) -> dict[str, dict[str, int]] | None:
    """The trials and looks that this data has used, against its budget."""
    if (budget := count.budget(record, pool)) is None:
        return None
    return {
        "trials": {"used": count.used(record, pool), "budget": budget.trials},
        "looks": looks.allowance(record, pool),
    }
