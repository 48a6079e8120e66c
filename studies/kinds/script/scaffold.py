"""Writes a new script study's plan, from the person's flags and their machine. In a worker."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import tomlkit

from openlab.errors import usage
from openlab.studies.kinds import tabular
from openlab.studies.plans import fitting, interpreters, scaffold
from openlab.studies.plans.plan import FILE, START, Plan, direction_needed
from openlab.studies.plans.scaffold import Order, toml
from openlab.studies.statistics.metrics import METRICS, Direction, implied_direction, key_of, words
from openlab.tomlfile import TomlFile


def texts(root: Path, name: str, order: Order) -> dict[str, str]:
    if not (command := order.command or "").strip():
        fix = "Give what you would type, as in --command 'python train.py {params}'."
        raise usage("a script study needs --command", fix)
    if not order.data:
        raise usage(
            "a script study needs --data, the table or the folder of files that it predicts",
            "If its score does not come from rows, make an objective study: --template objective, "
            "or --mode objective. `openlab docs objectives` shows how.",
        )
    own = {key: value for key in ("evaluator", "metrics_from") if (value := getattr(order, key))}
    if (source := order.evaluator or order.metrics_from) and not order.metric:
        order = replace(
            order, metric=metric_named_by(source, bool(order.evaluator), order.direction)
        )
    order, recipes = fitting.with_data(root, name, order, tabular.__name__)
    found = order.python or interpreters.find(root, command, order.shell)
    baselines = [START, *([] if own else order.kind.baselines)]
    scored_by = {"metric": order.metric, **({"direction": order.direction} if own else {})}
    text = scaffold.fill(
        __package__,
        FILE,
        **order.for_a_plan(),
        evaluation=tomlkit.dumps({**scored_by, **own, "baselines": baselines}).strip(),
        command=toml(command)
        + (f"\nedit = {tomlkit.item(order.edit).as_string()}" if order.edit else ""),
        python=interpreters.line(found),
        **scaffold.cores_and_gpus(order.shell),
    )
    file = TomlFile(FILE, text, "usage")
    if problem := next(order.kind.problems(file, file.parse(Plan)), None):
        raise usage(problem.message, problem.fix)
    return {**recipes, FILE: text}


def metric_named_by(source: str, is_evaluator: bool, direction: Direction | None) -> str:
    """For an evaluator or a reported key: a built-in metric that it is, else `score` or `loss`."""
    key = key_of(source, is_evaluator)
    implied = implied_direction(key)
    if not (direction := direction or implied):
        raise direction_needed(key, "Add --minimize or --maximize.")
    usual = key if key in METRICS else "".join(words(key)[-1:])
    if direction == implied and usual in METRICS and not is_evaluator:
        return usual
    return "score" if direction == "maximize" else "loss"
