"""Writes a new objective study's plan, from the person's flags and their machine. In a worker."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import tomlkit

from openlab.errors import usage
from openlab.studies.plans import interpreters, scaffold
from openlab.studies.plans import plan as plans
from openlab.studies.plans.plan import WALL_SECONDS
from openlab.studies.plans.scaffold import Order, toml
from openlab.tomlfile import TomlFile

_TRIALS = 100
_HINTS = {
    "judge": '# judge = "python judge.py"   # sealed; it prints METRIC name=NUMBER',
    "private": '# private = ["data/val.txt"]   # only the judge can read these',
    "reserve": '# reserve = { "data/val.txt" = "data/reserve.txt" }   # for a retest',
    "holdout": '# holdout = { "data/val.txt" = "data/test.txt" }   # for a look',
    "bounds": "# bounds = { peak_mb = { at_most = 512 } }   # a trial outside one cannot be best",
    "command": '# command = "python train.py {params}"',
    "must_pass": '# must_pass = "python -m pytest"   # the sealed tests, run on each trial\'s code',
}


def texts(root: Path, name: str, order: Order) -> dict[str, str]:
    if given := ["data"] if order.data else list(order.about_data()):
        fix = "Its command reads its own files. Give those that trials must not see as --private."
        raise usage(f"an objective study has no table, so it takes no --{min(given)}", fix)
    # With only a question, the plan is left for a planner, and cannot run until it is filled in.
    is_blank = bool(order.question) and not (order.edit or order.command or order.judge)
    if not is_blank:
        _require_flags(order)
    scaffold.require_direction(order := _with_direction(order))
    if order.direction is None:
        raise plans.direction_needed(str(order.metric), "Add --minimize or --maximize.")
    evaluation = {
        "metric": order.metric,
        "direction": order.direction,
        "baselines": [plans.START],
        "judge": order.judge,
        "metrics_from": order.metrics_from,
        "exact": order.exact,
        "private": [_inside(root, path) for path in order.private],
        "reserve": _pairs(root, "--reserve", order.reserve),
        "holdout": _pairs(root, "--holdout", order.holdout),
        "bounds": None,
    }
    run = {
        "command": order.command,
        "must_pass": order.must_pass,
        "timed": order.timed or order.metric == WALL_SECONDS,
    }
    resources = scaffold.cores_and_gpus(order.shell)
    evaluation["judge_gpus"] = resources["gpus"] if order.judge else 0
    first = (order.command or order.judge or "").strip() or "python"
    found = order.python or interpreters.find(root, first, order.shell)
    text = scaffold.fill(
        __package__,
        plans.FILE,
        question=toml(order.question),
        trials=order.trials or _TRIALS,
        evaluation=_keys(evaluation),
        edit=tomlkit.item([_inside(root, each) for each in order.edit]).as_string(),
        run=_keys(run),
        python=interpreters.line(found),
        **resources,
    )
    file = TomlFile(plans.FILE, text, "usage")
    if problem := next(order.kind.problems(file, file.parse(plans.Plan)), None):
        raise usage(problem.message, problem.fix)
    return {plans.FILE: text}


def _require_flags(order: Order) -> None:
    if not order.metric:
        raise usage("an objective study needs --metric", "Name the score, as in --metric val_loss.")
    if not order.edit:
        fix = "Name the files that trials may change, as in --edit train.py --edit 'src/**/*.py'."
        raise usage("an objective study needs --edit", fix)
    if not ((order.command or "").strip() or order.judge):
        fix = "Give what you would type, as in --command 'python train.py'."
        raise usage("an objective study needs --command, --judge or both", fix)


def _with_direction(order: Order) -> Order:
    if order.metric == WALL_SECONDS:
        return replace(order, minimize=True)
    return replace(order, metric=order.metric or ("loss" if order.minimize else "score"))


def _inside(root: Path, path: str) -> str:
    """From the project's top, so that the project can be moved."""
    return os.path.normpath(path).removeprefix(f"{root}/")


def _pairs(root: Path, flag: str, words: list[str]) -> object:
    table = tomlkit.inline_table()
    for path, _, other in (word.partition("=") for word in words):
        if not (path and other) or _inside(root, path) in table:
            fix = f"Give it once for a private path, as in {flag} data/val.txt=data/other.txt."
            raise usage(f"{flag} takes PATH=OTHER", fix)
        table[_inside(root, path)] = _inside(root, other)
    return table


def _keys(values: Mapping[str, object]) -> str:
    """A key that has no value is left out, or shown in a comment."""
    said = (
        f"{key} = {tomlkit.item(value).as_string()}" if value else _HINTS.get(key)
        for key, value in values.items()
    )
    return "\n".join(filter(None, said))
