"""Small studies and proposals."""

import datetime
import random

import tomlkit

# It needs no scikit-learn, which is most of a small trial's time.
QUICK_MODEL = """
import numpy as np

def features(view, params):
    if "y" not in view:
        return view[["x"]]
    return view["y"].shift(1).rolling(params.get("lags", 1)).mean().to_frame()

class Line:
    def __init__(self, offset):
        self.offset = offset
    def fit(self, X, y):
        self.line = np.polyfit(X.iloc[:, 0], y, 1)
    def predict(self, X):
        return np.polyval(self.line, X.iloc[:, 0]) + self.offset

def model(params):
    return Line(params.get("offset", 0))
"""

PROPOSAL = """
[proposal]
question = "Does an average beat the last value?"
harness = "{harness}"
budget_usd = 1.0
minutes = 30

[[hypothesis]]
id = "mean"
statement = "An average beats persistence."
falsifier = {{ metric = "mae", against = "persistence", better_by = 0.0 }}

[[hypothesis]]
id = "bias"
statement = "A large offset beats persistence."
falsifier = {{ metric = "mae", against = "persistence", better_by = 0.0 }}

[[branch]]
id = "windows"
hypothesis = "mean"
task = "Try windows."
search = {{ lags = [2, 4] }}
budget_usd = 0.3
trials = 3
stop = {{ trials_without_gain = 3 }}
kill = {{ worse_than = "persistence", after_trials = 3 }}

[[branch]]
id = "offsets"
hypothesis = "bias"
task = "Try offsets."
search = {{ offset = [50, 60, 70] }}
budget_usd = 0.3
trials = 3
stop = {{ trials_without_gain = 3 }}
kill = {{ worse_than = "persistence", after_trials = 1 }}
"""


def series(rows=500, seed=1):
    """Noise around a level, with a target that can be searched for in files."""
    rng, start = random.Random(seed), datetime.date(2020, 1, 1)
    return [
        (start + datetime.timedelta(day), round(rng.gauss(0, 1), 4), round(rng.gauss(500, 3), 7))
        for day in range(rows)
    ]


def write_table(lab, rows=None, name="table.csv"):
    lines = [",".join(map(str, row)) for row in [("date", "x", "y"), *(rows or series())]]
    return lab.write(name, "\n".join(lines) + "\n")


def quick_study(lab, name="s", template="temporal", flags="", **tables):
    """`tables` are merged into its plan. A first run with the plan's own parameters also serves
    as `start`, and each tabular fold is a process: so `params` and `split` save the most time."""
    if not (lab.root / "table.csv").exists():
        write_table(lab)
    lab.ok(f"study new {name} --template {template} --data table.csv --target y {flags}")
    lab.write(f"{name}/model.py", QUICK_MODEL)
    plan = tomlkit.parse((lab.root / name / "study.toml").read_text())
    for table, keys in tables.items():
        plan[table].update(keys)
    lab.write(f"{name}/study.toml", plan.as_string())


def quick_proposal(lab, harness="sweep"):
    quick_study(lab)
    lab.write("s/proposal.toml", PROPOSAL.format(harness=harness))
