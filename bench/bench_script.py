"""What a script trial adds to the bare script, beside what `dvc exp run` adds."""

import sys
from collections.abc import Iterator

from bench import dvc
from bench.measure import Comparison, scratch_lab
from tests.support.scripts import script_study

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
    with scratch_lab() as ours, scratch_lab() as theirs:
        script_study(ours)
        rows = (ours.root / "data/table.csv").read_text().splitlines()
        numbered = (f"{number or 'id'},{row}\n" for number, row in enumerate(rows))
        theirs.write("rows.csv", "".join(numbered))
        theirs.write("train.py", (ours.root / "train.py").read_text())
        theirs.env |= {"OPENLAB_TRAIN": "rows.csv", "OPENLAB_PREDICT": "rows.csv"}
        dvc.set_up(theirs, _STAGES, "slope", "predictions.csv")
        added_s = dvc.added_s(ours, "s", theirs, [sys.executable, "train.py"], "slope")
    yield Comparison("added by a script trial / by dvc exp run", *added_s, "s", at_most=0.5)
