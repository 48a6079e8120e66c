"""A small project with a training script of its own."""

import random
import subprocess

import tomlkit

# On the standard library alone, so that a trial takes a fraction of a second.
TRAIN = """
import csv, os, sys
params = dict(word.split("=", 1) for word in sys.argv[1:])
train = list(csv.DictReader(open(os.environ["OPENLAB_TRAIN"])))
rows = list(csv.DictReader(open(os.environ["OPENLAB_PREDICT"])))
out = os.environ["OPENLAB_OUT"]
lines = [[row["id"], float(params.get("slope", 0)) * float(row["x"])] for row in rows]
exec(params.get("then", ""))
with open(out + "/predictions.csv", "w") as file:
    csv.writer(file).writerows([["id", "prediction"], *lines])
exec(params.get("last", ""))
"""


def write_rows(lab, name="data/table.csv", count=300):
    """y is about 2x, with digits that can be searched for."""
    rng = random.Random(3)
    xs = [round(rng.uniform(-5, 5), 5) for _ in range(count)]
    lab.write(name, "x,y\n" + "".join(f"{x},{2 * x + rng.gauss(0, 0.5):.7f}\n" for x in xs))


def script_study(lab, name="s", **tables):
    """`tables` are merged into its plan."""
    write_rows(lab)
    lab.write("train.py", TRAIN)
    plan = {
        "study": {"template": "script"},
        "data": {"file": "../data/table.csv", "target": "y"},
        "split": {"folds": 1, "exploration": 0.75},
        "evaluation": {"metric": "mae", "baselines": ["constant"]},
        "budget": {"trials": 40},
        "run": {"command": "python train.py {params}"},
    }
    for table, keys in tables.items():
        plan.setdefault(table, {}).update(keys)
    lab.write(f"{name}/study.toml", tomlkit.dumps(plan))


def git(lab, *words):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *words]
    return subprocess.check_output(command, cwd=lab.root, env=lab.env, text=True)


def commit_all(lab, message):
    git(lab, "init", "-q")
    git(lab, "add", "-A")
    git(lab, "commit", "-qm", message)
