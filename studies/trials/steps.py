"""Describes a trial as a job, and a job that went wrong as an error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from openlab import files
from openlab.errors import Refusal
from openlab.ledger.objects import Objects
from openlab.sandbox.compute.job import Outcome, Step, log_of
from openlab.studies.plans.plan import Plan
from openlab.studies.plans.seal import Sealed

_FIT = Path(__file__).with_name("fit.py")
_LOG_LINES = 15


def for_trial(objects: Objects, study: Sealed, params: Mapping[str, Any]) -> Sequence[Step]:
    staged = study.dataset.data["steps"]
    # Folds that run side by side would fight over the cores.
    env = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} if len(staged) > 1 else {}
    steps = []
    for index, step in enumerate(staged):
        task = {
            "study": study.name,
            "target": study.plan.data.target,
            "params": params,
            "seed": study.plan.split.seed,
            "starts": step.get("starts"),
        }
        refs = {**step["inputs"], "task": objects.put_json(task)}
        inputs = {"fit.py": _FIT, **{name: objects.path(ref) for name, ref in refs.items()}}
        steps.append(Step(str(index), ["{python}", "{in}/fit.py"], inputs, env))
    return steps


def failure(what: str, plan: Plan, outcome: Outcome, folder: Path, meaning: str) -> Refusal:
    """Why `what` gave no output, with the end of its log."""
    lines = files.tail(log_of(folder), 4000).strip().splitlines()[-_LOG_LINES:]
    last = lines[-1] if lines else f"it exited with status {outcome.status}"
    message, fix = {
        "failed": (f"failed: {last}", "Mend the code, then run it again."),
        "time": (
            f"was still running after {plan.run.seconds:g} seconds",
            "Make it quicker. The limit is `seconds` under [run] in the plan.",
        ),
        "memory": (
            f"used more than {plan.run.memory_mb} MB of memory",
            "Make it leaner. The limit is `memory_mb` under [run] in the plan.",
        ),
        "output": ("printed more than its log can hold", "Print less."),
        "cancelled": ("was stopped before it ended", "Run it again."),
        "lost": ("was lost before it ended", "Run it again."),
    }[outcome.reason]
    code = {"cancelled": "stopped", "lost": "job-lost"}.get(outcome.reason, "study-code-failed")
    return Refusal(code, f"{what} {message}", meaning, fix, {"log": "\n".join(lines)})
