"""The sides of a comparison, each over all its seeds: a result, a baseline, or `start`."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from openlab.errors import Refusal
from openlab.ledger.nodes import Entry, Node, canonical
from openlab.ledger.record import Record
from openlab.studies.nodes import (
    REPEAT,
    RESULT,
    START_RUN,
    RepeatData,
    ResultData,
    Scores,
    Seeds,
    StartData,
)
from openlab.studies.plans import seal
from openlab.studies.plans.plan import SEEDS_MAX, START
from openlab.studies.plans.seal import Code
from openlab.studies.trials import written_seeds

RESULT_ID = re.compile(r"(result:)?[0-9a-f]{4,12}")


@dataclass(frozen=True)
class Side:
    """One side of a comparison, over all the seeds that it has been run with."""

    name: str
    scores: Seeds
    node: Node[Scores] | None = None  # A `result` or a `start`. Any other baseline has no code.
    holder: str = ""  # The id of the node that has these scores.

    @classmethod
    def of(cls, record: Record, node: Node[Scores]) -> Side:
        latest = record.derived(last_repeats).get(node.id) or node
        return cls(START if START_RUN.holds(node) else node.id, latest.data, node, latest.id)

    @classmethod
    def named(cls, record: Record, id_: str) -> Side:
        """By the id of a result or of a `start`."""
        node: Node = record.get(id_)
        assert RESULT.holds(node) or START_RUN.holds(node)
        return cls.of(record, node)

    @property
    def is_steady(self) -> bool:
        """Whether it has several seeds, which all gave the same."""
        runs = self.scores.get("by_seed", {}).values()
        return self.seeds > 1 and all(math.isclose(min(each), max(each)) for each in runs)

    def code(self, record: Record) -> Code:
        assert self.node
        ran = seal.run_of(record, self.node).data
        return Code(ran["snapshot"], ran["params"])

    def value(self, metric: str) -> float:
        return self.scores["metrics"][metric]["value"]

    def by_seed(self, metric: str) -> list[float]:
        return list(self.scores.get("by_seed", {}).get(metric, [self.value(metric)]))

    @property
    def seeds(self) -> int:
        return len(self.by_seed(next(iter(self.scores["metrics"]))))


def last_repeats(record: Record) -> dict[str, Node[RepeatData]]:
    return {node.data["of"]: node for node in record.nodes(REPEAT)}


def baselines(record: Record, result: Node[ResultData]) -> list[Side]:
    """The plan's baselines on this result's rows, and then `start`, if it has a score on them."""
    sides = [find(record, result, name) for name in result.data["baselines"] if name != START]
    with suppress(Refusal):
        sides.append(find(record, result, START))
    return sides


def find(record: Record, result: Node[ResultData], name: str) -> Side:
    """The side that `name` stands for, beside this result. Raises `Refusal` if there is none."""
    data = result.data
    if name == START:
        return Side.of(record, _start(record, result))
    if name in data["baselines"]:
        metrics, losses = data["baselines"][name], data["baseline_losses"][name]
        return Side(name, {"metrics": metrics, "losses": losses}, holder=result.id)
    if not RESULT_ID.fullmatch(name):
        known = ", ".join(dict.fromkeys([*data["baselines"], START]))
        message = f"{data['study']} has no baseline named {name!r}"
        raise _no_comparison(message, f"Use a result's id, or one of: {known}.", "not-found")
    other = record.get(name, RESULT)
    if other.data["scored"] != data["scored"]:
        message = f"{other.id} and {result.id} were not scored on the same rows in the same way"
        raise _no_comparison(message, "Choose a result of the same study, under the same plan.")
    return Side.of(record, other)


def rival(record: Record, result: Node[ResultData], theirs: Side | None = None) -> Side | None:
    """The code that a retest runs beside the result. Against a baseline, that is still `start`."""
    if theirs and theirs.node:
        return theirs
    with suppress(Refusal):
        return find(record, result, START)
    return None


def sameness(record: Record, result: Node[ResultData], theirs: Side) -> str | None:
    """Why there is nothing to test, if the two are one."""
    if theirs.node is None:
        return None
    (code, mine), (their_code, other) = Side.of(record, result).code(record), theirs.code(record)
    keys = [k for k in {*mine, *other} if canonical(mine.get(k)) != canonical(other.get(k))]
    if code == their_code and all(map(written_seeds.is_key, keys)):
        return f"it is the same as {theirs.name}{' but for a seed' if keys else ''}"
    return None


def _start(record: Record, result: Node[ResultData]) -> Node[StartData]:
    study = result.data["study"]
    if node := record.last(START_RUN, study, scored=result.data["scored"]):
        return node
    last = record.last(START_RUN, study)
    why = last.data["error"]["message"] if last and "error" in last.data else "it has not been run"
    message = f"start, the code of {study} as it was sealed, has no score: {why}"
    raise _no_comparison(message, "Compare with another baseline, or with a result's id.")


def _no_comparison(message: str, fix: str, code: str = "no-comparison") -> Refusal:
    return Refusal(code, message, "Nothing was compared or recorded.", fix)


def require_allowed(seeds: int) -> None:
    if seeds > SEEDS_MAX:
        raise Refusal(
            "not-allowed",
            f"a trial has at most {SEEDS_MAX} seeds, not {seeds}",
            "Nothing ran. Adding seeds until a gain shows would be a search of its own.",
            "Work with the seeds that it has.",
        )


def guard_repeat(record: Record, entry: Entry[RepeatData]) -> None:
    """A repeat adds the next seed. None can be skipped, dropped or run again for a better score."""
    before, after = Side.of(record, record.get(entry.data["of"])), Side("", entry.data)
    require_allowed(after.seeds)
    # A further metric that the new seed did not give has no mean over all of them.
    names = {record.get(entry.data["of"]).data["metric"], *after.scores["metrics"]}
    is_whole = names <= before.scores["metrics"].keys() & after.scores["metrics"].keys()
    if not is_whole or any(after.by_seed(m)[:-1] != before.by_seed(m) for m in names):
        raise Refusal(
            "not-allowed",
            f"this repeat does not add one seed to those of {entry.data['of']}",
            "Nothing was written.",
            "Run `openlab study repeat` again.",
        )
