"""What a script trial adds to the bare script, beside what `dvc exp run` adds."""

import itertools
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from bench.measure import PEERS, Comparison, medians_s, scratch_lab
from tests.support.scripts import commit_all, git, script_study

_STAGES = """\
stages:
  train:
    cmd: python train.py slope=${slope}
    deps: [train.py, rows.csv]
    params: [slope]
    outs: [predictions.csv]
"""


def run() -> Iterator[Comparison]:
    """Each side runs the same script on 300 rows, with a new parameter each time."""
    openlab, dvc = str(Path(sys.executable).with_name("openlab")), str(PEERS / "dvc")
    with scratch_lab() as ours, scratch_lab() as theirs:
        script_study(ours)
        rows = (ours.root / "data/table.csv").read_text().splitlines()
        numbered = (f"{number or 'id'},{row}\n" for number, row in enumerate(rows))
        theirs.write("rows.csv", "".join(numbered))
        theirs.write("train.py", (ours.root / "train.py").read_text())
        theirs.write("dvc.yaml", _STAGES)
        theirs.write("params.yaml", "slope: 0\n")
        theirs.write(".gitignore", "predictions.csv\n")
        theirs.env |= {"DVC_NO_ANALYTICS": "1", "OPENLAB_OUT": "."}
        theirs.env |= {"OPENLAB_TRAIN": "rows.csv", "OPENLAB_PREDICT": "rows.csv"}
        git(theirs, "init", "-q")
        for key, value in (("user.name", "bench"), ("user.email", "bench@localhost")):
            git(theirs, "config", key, value)
        subprocess.run([dvc, "init", "-q"], cwd=theirs.root, env=theirs.env, check=True)
        commit_all(theirs, "The start")
        slopes = (f"slope={number}" for number in itertools.count(1))

        def side(lab, *words):
            return lambda: subprocess.check_output(
                [*words, next(slopes)], cwd=lab.root, env=lab.env
            )

        trial_s, dvc_s, bare_s = medians_s(
            side(ours, openlab, "study", "run", "s", "--set"),
            side(theirs, dvc, "exp", "run", "-q", "--set-param"),
            side(theirs, sys.executable, "train.py"),
            rounds=9,
        )
    what = "added by a script trial / by dvc exp run"
    yield Comparison(what, trial_s - bare_s, dvc_s - bare_s, "s", at_most=0.5)
