"""What a judged trial adds, beside `dvc exp run`; and a large call, beside a bare pipe."""

import multiprocessing
from collections.abc import Iterator
from multiprocessing.connection import Connection

import numpy as np

from bench import dvc
from bench.measure import Comparison, medians_s, scratch_lab
from tests.support.objectives import NEW, objective, score, trial, write_project

_STAGES = """\
stages:
  solve:
    cmd: python solve.py guess=${guess}
    deps: [solve.py]
    params: [guess]
    outs: [guess.txt]
  judge:
    cmd: python judge.py
    deps: [judge.py, guess.txt, secret/truth.txt]
"""
_NUMBERS = 12_500_000  # 100 MB.
_CALLS = f"""
import statistics, time, numpy, openlab_judge
array, echo, times = numpy.ones({_NUMBERS}), openlab_judge.candidate("solve.py").echo, []
for _ in range(6):
    started = time.perf_counter()
    echo(array)
    times.append(time.perf_counter() - started)
print(f"METRIC error={{statistics.median(times[1:])}}")
"""


def run() -> Iterator[Comparison]:
    yield _a_trial()
    yield _a_call()


def _a_trial() -> Comparison:
    """Each side runs the same two commands, with a new parameter each time."""
    with scratch_lab() as ours, scratch_lab() as theirs:
        for lab in (ours, theirs):
            write_project(lab)
        ours.ok(f"study new o --template objective {NEW}")
        theirs.env["OPENLAB_SEED"] = "0"
        dvc.set_up(theirs, _STAGES, "guess", "guess.txt")
        bare = ["sh", "-c", 'python solve.py "$0" && python judge.py']
        added_s = dvc.added_s(ours, "o", theirs, bare, "guess")
    return Comparison("added by a judged trial / by dvc exp run", *added_s, "s", at_most=0.2)


def _echo(pipe: Connection) -> None:
    while (array := pipe.recv()) is not None:
        pipe.send(array)


def _a_call() -> Comparison:
    """There and back, with the freezing and the check for NaN."""
    with scratch_lab() as lab:
        lab.write("solve.py", "def echo(array): return array")
        lab.write("judge.py", _CALLS)
        objective(lab, evaluation={"judge": "python judge.py"})
        call_s = score(trial(lab))
    (ours, theirs), array = multiprocessing.Pipe(), np.ones(_NUMBERS)
    (process := multiprocessing.Process(target=_echo, args=[theirs])).start()
    [pipe_s] = medians_s(lambda: (ours.send(array), ours.recv()))
    ours.send(None)
    process.join()
    what = "100 MB through openlab_judge / through a multiprocessing pipe"
    return Comparison(what, call_s, pipe_s, "s", at_most=2)
