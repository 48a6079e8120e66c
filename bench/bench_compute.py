"""A trial on each engine, from command to score, beside its script submitted there by hand."""

import itertools
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from bench.measure import Comparison, medians_s, scratch_lab
from tests.support.engines import Far, Ray, Slurm, Sshd, status_calls
from tests.support.lab import Lab
from tests.support.scripts import script_study

TRAINING_S = (0, 3)  # The first shows the overhead alone.
QUEUED, POLLS = 200, 5
_RUNS = itertools.count()


def training(seconds: float) -> str:
    return f"import time; time.sleep({seconds})"


def as_a_trial(lab: Lab, seconds: float) -> None:
    words = ("--set", f"run={next(_RUNS)}", "--set", f'then="{training(seconds)}"')
    assert not lab.ok("study run s --on far", *words)["cached"]


def by_hand(lab: Lab, far: Far, seconds: float) -> None:
    """Its files are there already, and nothing is fetched or scored."""
    rows, out = lab.root / "by-hand.csv", lab.home / "predictions.csv"
    given = (f"OPENLAB_TRAIN={rows}", f"OPENLAB_PREDICT={rows}", f"OPENLAB_OUT={out.parent}")
    script = (sys.executable, str(lab.root / "train.py"), f"then={training(seconds)}")
    words = ["env", *given, *script]
    command = {
        "ssh": ["ssh", "-F", str(lab.home / ".ssh/config"), "box", shlex.join(words)],
        "slurm": ["sbatch", "--wait", "--output=/dev/null", "--wrap", shlex.join(words)],
        "ray": ["ray", "job", "submit", f"--address={far.settings.get('address')}", "--", *words],
    }[far.kind]
    subprocess.run(command, env=far.engine.env, check=True, capture_output=True)
    out.unlink()


def run() -> Iterator[Comparison]:
    for kind, start in (("ssh", Sshd), ("slurm", Slurm), ("ray", Ray)):
        with ExitStack() as stack:
            engine, lab = stack.enter_context(start()), stack.enter_context(scratch_lab())
            far = Far(lab, kind, engine, engine if kind == "ssh" else None)
            far.configure(poll_seconds=None)
            script_study(lab)
            lab.write("by-hand.csv", "id,x\n" + "1,0.5\n" * 60)
            for seconds in TRAINING_S:
                sides = (partial(as_a_trial, lab, seconds), partial(by_hand, lab, far, seconds))
                what = f"{kind}: a trial that trains for {seconds} s / by hand"
                yield Comparison(what, *medians_s(*sides, rounds=3), "s", at_most=1.5)
            if kind == "slurm":
                what = f"slurm: status calls for {QUEUED} queued jobs / polls"
                yield Comparison(what, status_calls(lab, engine, QUEUED, POLLS), POLLS, "calls", 1)
