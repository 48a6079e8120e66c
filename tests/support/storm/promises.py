"""What must hold after any storm. Each check yields the ways in which it does not."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator

from openlab.budgets.accounts import microusd
from tests.support.messages_api import Reply
from tests.support.storm.evidence import Evidence, Json, Seen
from tests.support.storm.proposal import MICROUSD

_REQUEST = {"input": Reply().input, "output": Reply().output}
_REQUEST_MICROUSD = sum(_REQUEST[kind] * MICROUSD[kind] for kind in _REQUEST)
_ENDINGS = {"sweep": "stopped", "spender": "exhausted"}


def _ends_well(evidence: Evidence) -> Iterator[str]:
    yield from evidence.troubles
    for row in evidence.agents:
        if row["state"] != _ENDINGS.get(row["branch"], "done"):
            yield f"{_name(row)} is {row['state']}: {row['reason']}"
    if "Traceback" in evidence.log:
        yield f"the supervisor logged: {evidence.log[-4000:]}"


def _writes(evidence: Evidence) -> Iterator[str]:
    recorded = {node.id for node in evidence.nodes}
    for data in evidence.acknowledged:
        if (id_ := data.get("message") or data.get("result") or data["id"]) not in recorded:
            yield f"{id_} was acknowledged, and is not on the record"
    yield from _twice("was written", Counter(node.data["text"] for node in evidence.of("raid")))


def _trials(evidence: Evidence) -> Iterator[str]:
    trials = {node.id: node for node in evidence.of("trial")}
    outcomes = Counter(node.data["trial"] for node in evidence.of("result", "failure"))
    yield from (f"{id_} ran, and was not counted" for id_ in evidence.runs.keys() - trials.keys())
    yield from (f"{id_} has {outcomes[id_]} outcomes" for id_ in trials if outcomes[id_] != 1)
    yield from _twice("ran", Counter({id_: len(runs) for id_, runs in evidence.runs.items()}))
    scored = {node.data["trial"]: f"n={node.data['params']['n']}" for node in evidence.of("result")}
    yield from _twice("was scored", Counter(scored.values()))
    for id_, setting in scored.items():
        if setting not in evidence.runs.get(id_, ()):
            yield f"{id_} has a result, and never ran with {setting}"
    spent = [node for node in evidence.of("failure") if not node.data["refunded"]]
    killed = [node for node in spent if node.data["error"]["code"] != "stopped"]
    # A full disk can fail the one trial that each of three branches has.
    if len(killed) > evidence.faults["trial killed"] + 3 * evidence.faults["full disk"]:
        why = Counter(node.data["error"]["message"] for node in killed)
        yield f"more trials were spent on a failure than faults explain: {dict(why)}"
    counted = len(scored) + len(spent)
    if evidence.agents[0]["trials"] != counted:
        yield f"the tree is charged {evidence.agents[0]['trials']} trials for {counted}"
    yield from _gaps_in_the_sweep(evidence)


def _gaps_in_the_sweep(evidence: Evidence) -> Iterator[str]:
    ended = [node.data for node in evidence.of("result", "failure")]
    tried = {d["params"]["n"] for d in ended if d["branch"] == "sweep" and not d.get("refunded")}
    if skipped := set(range(1, max(tried, default=0))) - tried:
        yield f"the sweep skipped {sorted(skipped)}, which were given back"


def _messages(evidence: Evidence) -> Iterator[str]:
    """It is not enough that a request carried one: the agent must still know it at its end."""
    ran_out = {row["id"] for row in evidence.agents if row["state"] == "exhausted"}
    for node in evidence.of("message"):
        seen, text = evidence.seen.get(node.topic), node.data["text"]
        is_owed = node.topic not in ran_out and node.data["about"] != "resumed"
        if seen and is_owed and text not in seen.conversation:
            yield f"{node.topic} does not know {node.id}: {text[:100]}"


def _processes(evidence: Evidence) -> Iterator[str]:
    yield from (f"{count} still run: {line}" for line, count in Counter(evidence.left).items())


def _caps(evidence: Evidence) -> Iterator[str]:
    for row in evidence.agents:
        most = max(billed_microusd(evidence, row), microusd(row["spent_usd"]))
        if most > microusd(row["budget_usd"]):
            yield f"{_name(row)} spent ${most / 1e6} of ${row['budget_usd']}"


def billed_microusd(evidence: Evidence, row: Json) -> int:
    """By the providers' count, for an agent and its children."""
    ids = (each["id"] for each in evidence.agents if row["id"] in (each["id"], each["parent"]))
    return _REQUEST_MICROUSD * sum(evidence.seen.get(id_, Seen()).billed for id_ in ids)


def _bills(evidence: Evidence) -> Iterator[str]:
    """Each billed request is charged exactly, or else a fault cut it off and it has an estimate."""
    for row in evidence.agents:
        seen, (metered, estimates) = evidence.seen.get(row["id"], Seen()), _charges(evidence, row)
        unknown, cut_off = seen.billed - metered, seen.cut + evidence.kills[row["id"]]
        if unknown % 1 or not 0 <= unknown <= len(estimates) <= cut_off:
            yield (
                f"{_name(row)} was billed {seen.billed} requests, and charged {metered:g} and "
                f"{len(estimates)} estimates, after {cut_off} faults"
            )
        if any(estimate < _REQUEST_MICROUSD for estimate in estimates):
            yield f"{_name(row)} has an estimate below what a request costs"
    lead, all_ = evidence.agents[0], [_charges(evidence, row) for row in evidence.agents]
    estimated = sum(sum(estimates) for _, estimates in all_)
    spent = estimated + _REQUEST_MICROUSD * sum(metered for metered, _ in all_)
    if (microusd(lead["spent_usd"]), microusd(lead["estimated_usd"])) != (spent, estimated):
        yield f"the tree shows ${lead['spent_usd']}, of which ${lead['estimated_usd']} is marked"


def _charges(evidence: Evidence, row: Json) -> tuple[float, list[int]]:
    """How many requests an agent's own metered dollars pay for, and each estimate."""
    totals = [{}, *(node.data for node in evidence.of("charge") if node.topic == row["id"])]
    metered = sum(each["microusd"] for each in totals[-1].get("models", {}).values())
    steps = sorted({total.get("estimated", [0])[0] for total in totals})
    return metered / _REQUEST_MICROUSD, [b - a for a, b in itertools.pairwise(steps)]


def _record(evidence: Evidence) -> Iterator[str]:
    if not evidence.verification["ok"]:
        yield evidence.verification["error"]["message"]


def _twice(what: str, counts: Counter[str]) -> Iterator[str]:
    return (f"{thing} {what} {count} times" for thing, count in counts.items() if count > 1)


def _name(row: Json) -> str:
    return f"{row['id']} ({row['branch'] or 'lead'}, {row['harness']})"


PROMISES: dict[str, Callable[[Evidence], Iterator[str]]] = {
    "the run ends well": _ends_well,
    "no acknowledged write is lost": _writes,
    "each trial is counted once": _trials,
    "no message is lost": _messages,
    "no process is left": _processes,
    "spend is under every cap": _caps,
    "spend is the server's bill": _bills,
    "the record verifies": _record,
}


def broken(evidence: Evidence) -> dict[str, list[str]]:
    return {name: ways for name, check in PROMISES.items() if (ways := list(check(evidence)))}
