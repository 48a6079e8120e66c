"""What Openlab adds to a trial on a million rows, beside 100,000, and the memory that it takes."""

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd
import psutil

from bench.measure import Comparison, medians_s, scratch_lab
from tests.support.lab import Lab

# It learns nothing, so all of a trial's time is overhead.
_IDLE_MODEL = """
import numpy as np

def features(view, params):
    return view[["x0"]].shift(1)

class Constant:
    def fit(self, X, y):
        pass
    def predict(self, X):
        return np.full(len(X), 0.1)

def model(params):
    return Constant()
"""


def _study(lab: Lab, template: str, rows: int) -> Callable[[], object]:
    """Ten columns. Returns what runs one new trial on them."""
    name, rng = f"{template}{rows}", np.random.default_rng(rows)
    numbers = {
        column: rng.normal(size=rows).round(5) for column in [*map("x{}".format, range(7)), "y"]
    }
    times = pd.date_range("2020-01-01", periods=rows, freq="min")
    table = pd.DataFrame({"time": times, "kind": rng.choice(["a", "b", "c"], rows), **numbers})
    table.to_csv(lab.root / f"{name}.csv", index=False)
    lab.ok(f"study new {name} --template {template} --data {name}.csv --target y")
    lab.write(f"{name}/model.py", _IDLE_MODEL)
    counter = itertools.count()
    return lambda: lab.ok(f"study run {name} --set n={next(counter)}")


def _own_bytes(process: psutil.Process) -> int:
    """Of the supervisor and its workers. Jobs are detached, so study code is not counted."""
    total = 0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            total += each.memory_info().rss
    return total


@contextmanager
def _watched(process: psutil.Process) -> Iterator[list[int]]:
    samples: list[int] = []
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(_own_bytes(process))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def run() -> Iterator[Comparison]:
    for template in ("temporal", "tabular"):
        with scratch_lab() as lab:
            lab.ok("supervisor start")
            with _watched(lab.supervisor()) as samples:
                trials = [_study(lab, template, rows) for rows in (1_000_000, 100_000)]
                large_s, small_s = medians_s(*trials, rounds=3)
        what = f"a {template} trial's overhead, a million rows / 100,000"
        yield Comparison(what, large_s, small_s, "s", at_most=12)
        what = f"Openlab's own processes at their largest, {template} / 1 GB"
        yield Comparison(what, max(samples) / 1e6, 1000, "MB", at_most=1)
