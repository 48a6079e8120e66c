"""The text of a new proposal: a first hypothesis that runs as it is, for someone to improve."""

from __future__ import annotations

import tomlkit

from openlab.budgets.accounts import dollars, microusd
from openlab.studies.plans.plan import Plan

_TEXT = """\
# Edit this, or have a planner do it: openlab propose draft {name}
# Then: openlab propose lint {name}

[proposal]
question = {question}
{study}harness = "{harness}"   # the lead's, and the default for branches
budget_usd = {budget_usd}   # for the whole tree; `tokens` is a further cap
minutes = {minutes:g}

[[hypothesis]]
id = "beats-{baseline}"
statement = "A tuned model beats the {baseline} baseline."
falsifier = {{ metric = "{metric}", against = "{baseline}", better_by = 0.0 }}

[[branch]]
id = "tune"
hypothesis = "beats-{baseline}"
task = "Tune the model in {folder}/model.py, one change a trial."
{search}budget_usd = {branch_usd}
trials = {trials}
stop = {{ trials_without_gain = 3 }}
kill = {{ worse_than = "{baseline}", after_trials = 3 }}
"""
_SEARCHES = {"lags": "lags = [2, 4, 7, 14]", "alpha": "alpha = [0.1, 1.0, 10.0, 100.0]"}


def text(
    name: str,
    study: str,
    plan: Plan,
    question: str,
    harness: str,
    budget_usd: float,
    minutes: float,
    trials_left: int,
) -> str:
    search = next((values for key, values in _SEARCHES.items() if key in plan.params), None)
    return _TEXT.format(
        name=name,
        folder=study,
        study="" if study == name else f'study = "{study}"\n',
        question=tomlkit.string(question, multiline="\n" in question).as_string(),
        harness=harness,
        budget_usd=float(budget_usd),
        branch_usd=dollars(microusd(budget_usd) * 3 // 4),
        minutes=minutes,
        metric=plan.evaluation.metric,
        baseline=plan.evaluation.baselines[0],
        search=f"search = {{ {search} }}   # what sweep tries\n" if search else "",
        trials=max(1, min(6, trials_left)),
    )
