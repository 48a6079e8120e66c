"""A `study run` that is already on the record, beside a `dvc repro` with nothing to do."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.measure import PEERS, Comparison, medians_s, scratch_lab
from tests.support.studies import quick_study


def run() -> Iterator[Comparison]:
    with scratch_lab() as lab:
        quick_study(lab)
        lab.ok("study run s")
        theirs = lab.home / "project"
        theirs.mkdir()
        for name in ("table.csv", "s/model.py"):
            shutil.copy(lab.root / name, theirs)
        env = {**lab.env, "DVC_NO_ANALYTICS": "1", "DVC_SITE_CACHE_DIR": str(lab.home / "dvc")}
        dvc = partial(subprocess.check_output, cwd=theirs, env=env)
        dvc(["git", "init", "-q"])
        stage = "stage add -n train -d table.csv -d model.py -o out cp table.csv out"
        for words in ("init", "config core.check_update false", stage, "repro"):
            dvc([PEERS / "dvc", *words.split()])
        openlab = [Path(sys.executable).with_name("openlab"), "study", "run", "s"]
        ours = partial(subprocess.check_output, openlab, cwd=lab.root, env=lab.env)
        peer = partial(dvc, [PEERS / "dvc", "repro"])
        assert b"cached" in ours() and b"up to date" in peer()
        ours_s, peer_s = medians_s(ours, peer, rounds=9)
    yield Comparison("cached study run / dvc repro", ours_s, peer_s, "s", at_most=0.5)
