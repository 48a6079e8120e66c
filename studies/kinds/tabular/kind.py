"""A tabular study: each fold is fitted and predicted in a sandbox of its own."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from openlab.deferred import Deferred
from openlab.studies.models.kind import APPLY, ModelKind, execute, kept_model, step
from openlab.studies.nodes import Scores
from openlab.studies.plans.seal import Sealed
from openlab.studies.running.run import Rows, Run

if TYPE_CHECKING:
    from openlab.studies.plans.scaffold import Order
    from openlab.studies.trials import predictions, scoring
else:
    predictions = Deferred("openlab.studies.trials.predictions")
    scoring = Deferred("openlab.studies.trials.scoring")


class Tabular(ModelKind):
    name = "tabular"

    def scaffold(self, root: Path, name: str, order: Order) -> dict[str, str]:
        from openlab.studies.models.scaffold import texts
        from openlab.studies.plans.fitting import with_data

        order, recipes = with_data(root, name, order, __package__)
        return recipes | texts(
            root,
            order,
            __package__,
            json.dumps(self.baselines),
            holdout="a seeded share of the rows or groups",
            folds="k-fold",
            params="alpha = 1.0",
        )

    async def score(self, run: Run, study: Sealed, files: Path | None) -> Scores:
        objects, folds = run.host.objects, study.dataset.data["steps"]
        owed = {str(index): fold["owes"] for index, fold in enumerate(folds)}
        last, steps = str(len(folds) - 1), []
        for name, fold in zip(owed, folds, strict=True):
            inputs = {part: objects.path(ref) for part, ref in fold["inputs"].items()}
            steps.append(step(run, name, inputs, mode="table", keeps_model=name == last))
        seconds = (await execute(run, steps)).seconds
        values = await run.host.work(predictions.written, study, run.folder, owed)
        scores = await run.host.work(scoring.on_research_rows, objects, study, values)
        return {**scores, "audit": "none", "model": await kept_model(run, last), "seconds": seconds}

    async def predict(self, run: Run, rows: Rows, artifacts: Mapping[str, str]) -> list[Any]:
        await execute(run, [step(run, APPLY, rows.inputs, mode="table")])
        return await run.host.work(predictions.written, run.study, run.folder, {APPLY: rows.owes})


KIND = Tabular()
