"""Tests a result against a baseline or another result, from the record as it is now."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from openlab.ledger.nodes import Node
from openlab.ledger.record import Record
from openlab.studies.claims import TrialVerdict
from openlab.studies.looks import count as looks
from openlab.studies.looks import retests
from openlab.studies.nodes import (
    LOOK,
    LOOKED,
    RESULT,
    RETEST,
    RETEST_FAILURE,
    UNIT,
    Estimate,
    LookedData,
    ResultData,
    RetestData,
    RetestedData,
    Seeds,
)
from openlab.studies.plans import seal
from openlab.studies.plans.plan import START
from openlab.studies.proposals import grids
from openlab.studies.statistics import evidence, paired, power
from openlab.studies.statistics.batches import ALPHA
from openlab.studies.statistics.paired import Finding
from openlab.studies.trials import comparisons, count, references, results
from openlab.studies.trials.comparisons import Comparison, Score
from openlab.studies.trials.references import Side

_SEARCHED = (
    "it was chosen after other trials' scores on these very rows, and the study has no reserve to "
    "retest it on"
)


def judge(
    record: Record, result: Node[ResultData], metric: str, against: str, better_by: float = 0
) -> TrialVerdict:
    """Is `result` better than `against`, by more than `better_by` of this metric?"""
    mine, theirs = Side.of(record, result), references.find(record, result, against)
    test = _Test(record, result, metric, mine, theirs, better_by)
    comparison = comparisons.between(record, result, metric, against)
    is_looked, marks = comparison["rows"] == "holdout", results.marks(record, result)
    retested = None if is_looked else retests.scores(record, result, theirs)
    retest = record.get(retested.data["retest"], RETEST).data if retested else None
    plan = seal.of_result(record, result).plan
    untestable = plan.kind.why_untestable(plan)
    if marks["rejected"]:
        finding = Finding(None, None, "the person has rejected this result")
    elif broken := marks.get("out_of_bounds"):
        finding = Finding(None, None, broken[0])
    elif is_looked:
        finding = test.on_holdout(comparison)
    elif retested and retest:
        finding = test.on_reserve(retested.data, retest)
    elif untestable:
        finding = Finding(None, None, untestable)
    else:
        finding = test.untested() if retests.is_possible(record, result) else test.on_rows()
    if finding.doubt is None or not (is_looked or retest or marks["rejected"]):
        finding = finding._replace(
            doubt=references.sameness(record, result, theirs) or finding.doubt
        )
    is_open = finding.verdict == "supported" or finding.doubt in (
        _SEARCHED,
        untestable or _SEARCHED,
    )
    return {
        "verdict": finding.verdict,
        "level": "confirmed" if is_looked else "exploratory",
        "evidence": "reserve" if retest else comparison["rows"],
        "retest": retest["number"] if retest else None,
        "comparison": comparison,
        "score": _numbers(comparison["result"]),
        "baseline": _numbers(comparison["against"][0]),
        "p": None if retest and not record.shows_reserve else finding.p,
        "p_needed": finding.needed,
        "doubt": finding.doubt if finding.verdict == "inconclusive" else None,
        "selected_from": count.used(record, result.topic),
        "seeds": comparison["result"]["seeds"],
        "reported": result.data.get("reported", False),
        "audit": result.data["audit"],
        "look_could_confirm": is_open and not is_looked and looks.is_possible(record, result),
        "repeat_could_decide": finding.wants_a_repeat
        and not references.sameness(record, result, theirs),
        **marks,
    }


def _numbers(score: Score) -> Estimate:
    return {"value": score["value"], "low": score["low"], "high": score["high"]}


@dataclass
class _Test:
    record: Record
    result: Node[ResultData]
    metric: str
    mine: Side
    theirs: Side
    better_by: float

    @property
    def is_reported(self) -> bool:
        return not (self.mine.scores.get("losses") and self.theirs.scores.get("losses"))

    def _margin(self, their_value: float) -> float:
        """`better_by`, as mean loss."""
        metric = results.metric_of(self.result, self.metric)
        step = self.better_by if metric.higher_is_better else -self.better_by
        return metric.mean_loss(their_value) - metric.mean_loss(their_value + step)

    def _column(self, side: Side, name: str) -> np.ndarray:
        import pyarrow.parquet as pq  # Only a study without a reserve needs it.

        content = io.BytesIO(self.record.objects.get(side.scores["losses"]))
        return np.asarray(pq.read_table(content, columns=[name])[name])

    @cached_property
    def _results(self) -> list[Node[ResultData]]:
        return grids.fixed(self.record, self.result)

    @property
    def _choices(self) -> int:
        """How many comparisons could have been claimed: against a result, any pair."""
        n = len(self._results)
        return max(n * (n - 1), 1) if self._is_against_a_result else n

    @property
    def _is_against_a_result(self) -> bool:
        return self.theirs.node is not None and RESULT.holds(self.theirs.node)

    def on_reserve(self, scores: RetestedData, retest: RetestData) -> Finding:
        needed, name = power.level(retest["number"]), self.theirs.name
        if (found := scores["evidence"][name].get(self.metric)) is None:
            return Finding(None, None, scores.get("doubt", paired.TOO_FEW_ROWS), needed)
        margin = self._margin(scores["baselines"][name][self.metric]["value"])
        p = evidence.p_of(found, margin, retest["seen"])
        return Finding(p, evidence.interval(found, margin), None, needed)

    def untested(self) -> Finding:
        """Its study has a reserve, so the rows that it was chosen on count for nothing."""
        record, result = self.record, self.result
        retest = retests.latest(record, result, self.theirs)
        ended = retests.outcome(record, retest) if retest else None
        if retest and ended is None:
            doubt = "its retest is under way"
        elif ended and RETEST_FAILURE.holds(ended) and ended.data["final"]:
            doubt = f"its retest gave no score: {ended.data['error']['message']}"
        elif not (retest or retests.left(record, result.topic)):
            doubt = "the reserve is worn: all its retests are used, so only a look can test it"
        elif record.shows_reserve:
            doubt = f"it has not been retested on the reserve: `openlab study repeat {result.id}`"
            return Finding(None, None, doubt, wants_a_repeat=True)
        else:
            doubt = "it is retested on the reserve only after the search has ended"
        return Finding(None, None, doubt)

    def on_rows(self) -> Finding:
        """With no reserve. It is corrected for all the trials that were fixed as these were."""
        rival = self.theirs.node
        sides = [self.result, *([rival] if rival and RESULT.holds(rival) else [])]
        if not all(grids.is_fixed(self.record, side) for side in sides):
            return Finding(None, None, _SEARCHED)
        return self._with_seeds(Finding(None, None) if self.is_reported else self._by_flips())

    def _by_flips(self) -> Finding:
        units, theirs = self._column(self.mine, UNIT), self._column(self.theirs, self.metric)
        margin = self._margin(self.theirs.value(self.metric))
        gains = theirs - self._column(self.mine, self.metric) - margin
        rivals = self._rivals(units, theirs, margin)
        finding = paired.on_rows(gains, units, self.result.data["in_time"], rivals)
        return finding.among(len({node.data["scored"] for node in self._results}))

    def _rivals(self, units: np.ndarray, theirs: np.ndarray, margin: float) -> Iterator[np.ndarray]:
        alike = (n for n in self._results if n.data["scored"] == self.result.data["scored"])
        columns = (self._column(Side.of(self.record, node), self.metric) for node in alike)
        losses = np.array([paired.totals(column, units) for column in columns])
        margins = paired.totals(np.full(len(units), margin), units)
        if self._is_against_a_result:
            for index, reference in enumerate(losses):
                yield reference - margins - np.delete(losses, index, axis=0)
        else:
            yield paired.totals(theirs, units) - margins - losses

    def _with_seeds(self, finding: Finding, choices: int = 0) -> Finding:
        """A gain must stand out from what another seed does, as well as from the rows' noise."""
        if finding.doubt:
            return finding
        if doubt := self._single_seed():  # More seeds cannot mend a gain that the rows do not show.
            is_worth_it = (finding.p or 0) <= ALPHA
            return finding._replace(
                doubt=doubt if is_worth_it else None, wants_a_repeat=is_worth_it
            )
        loss = results.metric_of(self.result, self.metric).mean_loss
        margin = self._margin(self.theirs.value(self.metric))
        mine = [loss(value) + margin for value in self.mine.by_seed(self.metric)]
        theirs = [loss(value) for value in self.theirs.by_seed(self.metric)]
        p = paired.across_seeds(mine, theirs, is_exact=self.theirs.node is None)
        if p is None:
            doubt = "a reported score that no seed changes has no noise to be measured against"
            return finding._replace(doubt=doubt if self.is_reported else None)
        p = min(1.0, p * (choices or self._choices))
        is_at_fault = p > ALPHA and (finding.p or 0) <= ALPHA
        doubt = "the gain is within what another seed changes" if is_at_fault else None
        return Finding(max(p, finding.p or 0), finding.gain, doubt)

    def _single_seed(self) -> str | None:
        if not seal.of_result(self.record, self.result).plan.kind.is_quick:
            coded = (side for side in (self.mine, self.theirs) if side.node)
            if single := next((side for side in coded if side.seeds < 2), None):
                id_ = self.result.id if single.name == START else single.name
                return (
                    f"{single.name} has one seed: `openlab study repeat {id_}` shows what others do"
                )
        return None

    def on_holdout(self, comparison: Comparison) -> Finding:
        """No trial was chosen on its rows, so it pays only for the number of looks."""
        metric, [other] = self.metric, comparison["against"]
        taken = self.record.count(LOOK, self.result.topic, again=None)
        choices = taken * (taken - 1) if self._is_against_a_result else taken
        looked, beside_it = (
            self.record.get(side["node"], LOOKED).data for side in (comparison["result"], other)
        )
        margin, ours, beside = self._margin(other["value"]), looked["totals"], beside_it["totals"]
        has_enough = ours or not looked["too_few_rows"]
        if has_enough and (found := looked.get("evidence", {}).get(other["name"], {}).get(metric)):
            finding = Finding(evidence.p_of(found, margin), evidence.interval(found, margin))
            return finding.among(choices)
        if self._is_against_a_result:
            theirs = beside["model"].get(metric) if beside else None
        else:
            theirs = beside["baselines"].get(other["name"], {}).get(metric) if beside else None
        if not (ours and theirs):
            return Finding(None, None, looked.get("doubt", paired.TOO_FEW_ROWS))
        sizes = np.array(ours["rows"])
        gains = np.array(theirs) - ours["model"][metric] - sizes * margin
        return self._over_seeds(looked, beside_it)._with_seeds(
            paired.on_totals(gains, sizes).among(choices), choices
        )

    def _over_seeds(self, looked: LookedData, beside: LookedData) -> _Test:
        """With the seeds that say most of the two sides, where their look could not pair them."""
        if "evidence" in looked and "evidence" in beside and self._is_against_a_result:
            return replace(
                self, mine=_as_run(self.mine, looked), theirs=_as_run(self.theirs, beside)
            )
        if retested := retests.scores(self.record, self.result, self.theirs):
            data, name = retested.data, self.theirs.name
            theirs: Seeds = {"metrics": data["baselines"][name]}
            theirs["by_seed"] = data["baselines_by_seed"].get(name, {})
            return replace(self, mine=_as_run(self.mine, data), theirs=_as_run(self.theirs, theirs))
        return self


def _as_run(side: Side, scores: Seeds) -> Side:
    """A side with one run there was shown to be steady, so it stands for two alike."""
    by_seed = {name: each * (1 + (len(each) == 1)) for name, each in scores["by_seed"].items()}
    return replace(side, scores={**side.scores, "by_seed": by_seed})
