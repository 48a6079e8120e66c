"""What a trial adds to some commands, beside what `dvc exp run` adds to the same."""

import itertools
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.measure import PEERS, medians_s
from tests.support.lab import Lab
from tests.support.scripts import commit_all, git

_DVC, _OPENLAB = str(PEERS / "dvc"), str(Path(sys.executable).with_name("openlab"))


def set_up(lab: Lab, stages: str, key: str, output: str) -> None:
    lab.write("dvc.yaml", stages)
    lab.write("params.yaml", f"{key}: 0\n")
    lab.write(".gitignore", f"{output}\n")
    lab.env |= {"DVC_NO_ANALYTICS": "1", "OPENLAB_OUT": "."}
    git(lab, "init", "-q")
    for name, value in (("user.name", "bench"), ("user.email", "bench@localhost")):
        git(lab, "config", name, value)
    subprocess.run([_DVC, "init", "-q"], cwd=lab.root, env=lab.env, check=True)
    commit_all(lab, "The start")


def added_s(
    ours: Lab, study: str, theirs: Lab, bare: Sequence[str], key: str
) -> tuple[float, float]:
    """By Openlab, and by dvc. Each run has a new value of the parameter `key`."""
    values = (f"{key}={number}" for number in itertools.count(1))

    def side(lab: Lab, *words: str) -> Callable[[], bytes]:
        return lambda: subprocess.check_output([*words, next(values)], cwd=lab.root, env=lab.env)

    trial_s, dvc_s, bare_s = medians_s(
        side(ours, _OPENLAB, "study", "run", study, "--set"),
        side(theirs, _DVC, "exp", "run", "-q", "--set-param"),
        side(theirs, *bare),
        rounds=9,
    )
    return trial_s - bare_s, dvc_s - bare_s
