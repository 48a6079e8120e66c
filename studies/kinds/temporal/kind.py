"""A temporal study: a trial is a walk and its audit, and other rows are fed one time at a time."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from openlab.deferred import Deferred
from openlab.errors import usage
from openlab.ledger.objects import Objects
from openlab.sandbox.compute.job import answers_of
from openlab.studies.models.kind import APPLY, ModelKind, execute, kept_model, step
from openlab.studies.nodes import UNIT, Scores, StepData
from openlab.studies.plans.plan import Plan
from openlab.studies.plans.seal import Sealed
from openlab.studies.running.run import Rows, Run
from openlab.studies.statistics.metrics import Metric
from openlab.tomlfile import Problem, TomlFile

if TYPE_CHECKING:
    from numpy import ndarray
    from pandas import DataFrame, Series

    from openlab.studies.data.sources import Reader
    from openlab.studies.kinds.temporal import baselines as naive
    from openlab.studies.kinds.temporal import feed, forecasts, walk
    from openlab.studies.plans.scaffold import Order
    from openlab.studies.statistics.losses import Guess
else:
    feed, forecasts, walk = (Deferred(f"{__package__}.{n}") for n in ("feed", "forecasts", "walk"))
    naive = Deferred(f"{__package__}.baselines")

WALK, AUDIT = "walk", "audit"  # The two steps of a trial.
_AUDIT_PATIENCE = 10  # It calls features() for each audited step, where the walk calls it once.
_TIMES_A_TRIAL = 20  # About as many as a trial's audit steps through.
_TIMES_A_CHECK = 50  # At most.
_COUNTED_BYTES_MAX = 16 << 20  # At one call.
_TIMES_A_RUN = 200  # Stepping through these takes about as long as a whole trial.
_IN_TIME = """
{season:<19} # steps back, for the seasonal baseline{without}
horizon = {horizon}         # steps from the last known row to the one that is predicted"""


def feed_of(folder: Path, step: str) -> Path:
    return folder / "feeds" / step


class Temporal(ModelKind):
    name = "temporal"
    own_keys = (*ModelKind.own_keys, "evaluation.horizon", "data.known")
    baselines = ("persistence", "seasonal")
    in_time = True

    def has_metric(self, metric: Metric) -> bool:
        return metric.form != "own"

    def problems(self, file: TomlFile, plan: Plan) -> Iterator[Problem]:
        if plan.data.time is None:
            message = "a temporal study needs its time column"
            yield file.problem(["data"], message, 'Add time = "NAME".')
        if plan.data.target in plan.data.known:
            message = "the target cannot be known in advance"
            yield file.problem(["data", "known"], message, "Take it off the list.")

    def scaffold(self, root: Path, name: str, order: Order) -> dict[str, str]:
        from openlab.studies.models.scaffold import texts
        from openlab.studies.plans.fitting import with_data

        # `--known` may be given once for each column, or with commas.
        known = dict.fromkeys(each.strip() for names in order.known for each in names.split(","))
        if order.target in known:
            raise usage("the target cannot be known in advance", "Take it out of --known.")
        order, recipes = with_data(root, name, replace(order, known=list(known)), __package__)
        # A recipe may be rewritten to make any data, so its season is left open.
        season = f"season = {order.season}" if order.season else "# season = 7"
        without = "" if order.season else "; without it, the data's own"
        steps = _IN_TIME.format(season=season, without=without, horizon=order.horizon or 1)
        return recipes | texts(
            root,
            order,
            __package__,
            json.dumps(self.baselines) + steps,
            holdout="the last rows in time",
            folds="walk-forward",
            params="lags = 7\nalpha = 1.0",
        )

    async def score(self, run: Run, study: Sealed, files: Path | None) -> Scores:
        about = run.host.objects, study, run.folder, run.draw
        seconds = await _walk(run, study, run.folder, salt=0)
        if (scores := await run.host.work(walk.scores, *about)) is None:
            # Only a second run can tell a leak from code that varies.
            await _walk(run, study, run.folder / "again", salt=1)
            scores = await run.host.work(walk.scores, *about, run.folder / "again")
        assert scores
        return {**scores, "model": await kept_model(run, WALK), "seconds": seconds}

    async def predict(self, run: Run, rows: Rows, artifacts: Mapping[str, str]) -> list[Any]:
        patience = 1 if rows.is_sample else max(10, rows.units / _TIMES_A_TRIAL)
        fed = replace(step(run, APPLY, {}, mode="step"), feed=feed_of(rows.folder, APPLY))
        await execute(run, [replace(fed, patience=patience)])
        return await run.host.work(feed.predictions, run.study, run.folder, APPLY, rows)

    def counter(self, folder: Path) -> Callable[[], int]:
        offset = lines = 0

        def count() -> int:
            nonlocal offset, lines
            with suppress(FileNotFoundError), open(answers_of(folder, APPLY), "rb") as answers:
                more = os.pread(answers.fileno(), _COUNTED_BYTES_MAX, offset)
                offset, lines = offset + len(more), lines + more.count(b"\n")
            return lines

        return count

    def retest_length(self, study: Sealed) -> float:
        return max(1, study.dataset.data.get("reserved_units", 0) / _TIMES_A_RUN)

    def stage(self, objects: Objects, research: DataFrame, plan: Plan) -> list[StepData]:
        return walk.stage(objects, research, plan)

    def baseline(
        self, name: str, plan: Plan, season: int, y: Series, rows: DataFrame, is_scored: ndarray
    ) -> Guess:
        return naive.guess(name, y, rows, is_scored, plan, season)

    def scale(self, plan: Plan, y: Series, rows: DataFrame, is_scored: ndarray) -> ndarray:
        return naive.scale(y, rows, is_scored, plan)

    def write_inputs(self, folder: Path, rows: DataFrame, is_new: Series, plan: Plan) -> None:
        feed.write(feed_of(folder, APPLY), rows, plan, feed.times_of(rows[is_new]))

    def to_check(self, explored: DataFrame) -> tuple[DataFrame, Series]:
        times = feed.times_of(explored)
        count = min(max(len(times) // 5, 1), _TIMES_A_CHECK)
        return explored, explored[UNIT].isin(times[-count:])

    def to_cross_validate(self, units: Series, folds: int) -> Series:
        """Forward through the later half."""
        later = units - (units.max() + 1) // 2
        return super().to_cross_validate(later, folds).clip(lower=-1)

    def to_predict(
        self, reader: Reader, new: DataFrame, research: DataFrame, history: Path | None
    ) -> list[DataFrame]:
        return forecasts.parts(reader, new, research, history)


async def _walk(run: Run, study: Sealed, folder: Path, salt: int) -> float:
    """Another `salt` reseeds features() and predict(), but not fit()."""
    objects = run.host.objects
    if run.host.is_new(folder):
        await run.host.work(walk.write_feeds, objects, study, folder, run.draw)
    inputs = {"rows": objects.path(study.dataset.data["steps"][0]["inputs"]["rows"])}
    walked = step(run, WALK, inputs, mode="walk", keeps_model=True, salt=salt)
    audited = replace(step(run, AUDIT, {}, mode="step", salt=salt), patience=_AUDIT_PATIENCE)
    steps = [replace(each, feed=feed_of(folder, each.name)) for each in (walked, audited)]
    return (await execute(run, steps, folder)).seconds


KIND = Temporal()
