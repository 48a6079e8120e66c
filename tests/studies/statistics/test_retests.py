"""The reserve, through real commands."""

import json
import random

import pandas as pd
import pytest

from openlab.sandbox.compute import local
from openlab.sandbox.compute.job import output_of
from openlab.studies.models.kind import APPLY
from openlab.workspace import Workspace
from tests.support.lab import until
from tests.support.messages_api import say, shell, steps
from tests.support.studies import quick_study

# `junk` lists useless features. With a `wobble`, it varies with its seed.
MODEL = """
import os, time
import numpy as np

def features(view, params):
    return view[["x", "z"]]

class Sum:
    def __init__(self, params):
        self.params = params
    def fit(self, X, y):
        assert self.params.get("rows", len(X)) == len(X), "it was given other rows"
        time.sleep(self.params.get("nap", 0) * (len(X) > 300))
        if self.params.get("held") and len(X) > 300:
            open(os.environ["OPENLAB_OUT"] + "/held", "w").close()
            while not os.path.exists(os.environ["OPENLAB_OUT"] + "/go"):
                time.sleep(0.05)
        self.noise = np.random.normal(0, self.params.get("wobble", 0))
    def predict(self, X):
        junk = sum(0.1 * np.sin(1e4 * k * X["z"]) for k in self.params.get("junk", []))
        return self.params.get("slope", 0) * X["x"] + junk + self.noise

def model(params):
    return Sum(params)
"""
NIGHT = """
[proposal]
question = "Is there a slope?"
budget_usd = 0
minutes = 30

[[hypothesis]]
id = "steep"
statement = "A steep slope beats a shallow one."
falsifier = {{ metric = "mae", against = "shallow" }}

[[hypothesis]]
id = "any"
statement = "A shallow slope beats start."
falsifier = {{ metric = "mae", better_by = {better_by} }}
"""
BRANCH = """
[[branch]]
id = "{}"
hypothesis = "{}"
task = "Try them."
search = {{ {} }}
budget_usd = 0
trials = 2
stop = {{ trials_without_gain = 2 }}
kill = {{ after_trials = 2 }}
"""


def study(lab, name="s", flags="--trials 40", **tables):
    """600 rows: 192 to explore, 144 to search on, 144 reserved and 120 held out."""
    rng = random.Random(3)
    xs = [(round(rng.gauss(0, 1), 5), round(rng.random(), 6)) for _ in range(600)]
    lines = (f"{x},{z},{x + rng.gauss(0, 0.4):.5f}\n" for x, z in xs)
    lab.write("table.csv", "x,z,y\n" + "".join(lines))
    tables["split"] = {"folds": 1, **tables.get("split", {})}
    quick_study(lab, name, "tabular", flags, **tables)
    lab.write(f"{name}/model.py", MODEL)


def claim(lab, result, name="s"):
    return lab.ok(f"study claim {name} Better. --result {result}")


def test_keep_or_revert_on_noise_wins_on_the_search_rows_and_not_on_the_reserve(lab):
    study(lab, budget={"retests": 2})
    kept, best = [], lab.ok("study run s")
    outlook = lab.ok("study status s")
    assert 0 < outlook["detectable_gain"] < best["metrics"]["mae"]["value"]
    for k in range(1, 15):
        ran = lab.call("study run", name="s", set=[f"junk={[*kept, k]}"])
        gain = ran["against"]["best"]
        assert gain["result"] == best["result"] and ran["trials_left"] == 39 - k
        assert gain["gain"]["low"] < gain["gain"]["value"] < gain["gain"]["high"]
        assert ran["is_best"] == (gain["gain"]["value"] > 0)
        kept, best = ([*kept, k], ran) if ran["is_best"] else (kept, best)
    assert best["against"]["start"]["gain"]["value"] > 0 and len(kept) > 3
    noise = claim(lab, best["result"])
    assert noise["verdict"] != "supported" and noise["comparison"]["rows"] == "reserve"
    assert (noise["p_needed"], noise["selected_from"]) == (0.025, 15)
    real = claim(lab, lab.ok("study run s --set slope=1")["result"])
    assert (real["verdict"], real["retest"], real["level"]) == ("supported", 2, "exploratory")
    assert real["p_needed"] == pytest.approx(0.05 / 6)
    assert [len(node.data["seeds"]) for node in lab.nodes("retested")] == [1, 1]  # No seed matters.
    assert not list((lab.root / ".openlab/jobs").glob("retest-*"))

    # Another study on these rows has the same reserve, even if it asks for none, and it is worn.
    study(lab, "t", split={"reserve": 0, "seed": 5}, budget={"retests": 50})
    late = lab.ok("study run t --set slope=0.9")["result"]
    assert "worn" in claim(lab, late, "t")["doubt"] and "worn" in lab.run("study status t").stdout
    assert lab.refused("study repeat", late)["code"] == "retests-exhausted"
    first, second = (node.data for node in lab.nodes("dataset"))
    objects = lab.root / ".openlab/objects"
    rows = [
        set(pd.read_parquet(objects / ref[7:9] / ref[9:])["z"])
        for ref in (first["reserve"], second["reserve"], second["research"])
    ]
    assert rows[0] == rows[1] and len(rows[0]) == 144 and not rows[0] & rows[2]
    lab.edit("s/study.toml", "retests = 2", "retests = 3")
    assert lab.refused("study amend s --reason More.")["code"] == "person-required"
    lab.signed("study amend s --reason More.")
    assert lab.ok("study repeat", late)["retest"] == 3


def test_a_verdict_takes_fresh_seeds_and_a_failure_on_the_reserve_tells_nothing(lab):
    study(lab, run={"confirm_seeds": 3}, params={"wobble": 0.01})
    lab.ok("study run s")
    judged = claim(lab, lab.ok("study run s --set slope=1")["result"])
    assert (judged["verdict"], judged["seeds"], judged["doubt"]) == ("supported", 3, None)
    [seeds] = (node.data["seeds"] for node in lab.nodes("retested"))
    assert len(set(seeds)) == 3 and min(seeds) > 1000
    # A trial trains on the exploration rows alone, and a retest on the search rows too.
    failed = claim(lab, lab.ok("study run s --set slope=1 --set rows=192")["result"])
    assert failed["verdict"] == "inconclusive" and "on the reserved rows" in failed["doubt"]
    assert "other rows" not in json.dumps([node.data for node in lab.nodes("retest-failure")])
    assert lab.ok("study status s")["retests"] == {"used": 2, "budget": 10}
    lab.signed("study look s --result", judged["result"])
    [looked] = lab.nodes("looked")
    assert len(looked.data["seeds"]) == 3 and not set(looked.data["seeds"]) & set(seeds)


def test_without_a_reserve_only_a_first_trial_has_a_verdict_before_a_look(lab):
    study(lab, split={"reserve": 0})
    assert "no reserve, since the plan has" in lab.run("study materialise s").stdout
    lab.ok("study run s")
    first, later = (lab.ok(f"study run s --set slope={n}")["result"] for n in (0.9, 1))
    assert claim(lab, first)["verdict"] == "supported"
    judged = claim(lab, later)
    assert judged["verdict"] == "inconclusive" and "no reserve" in judged["doubt"]
    assert judged["look_could_confirm"] and not lab.nodes("retest")
    lab.signed("study look s --result", later)
    assert lab.ok("study claims s")["claims"][1]["verdict"] == "supported"


def test_an_agents_claim_is_tested_after_its_run_and_it_sees_no_number(lab, claude):
    study(lab)
    result = lab.ok("study run s --set slope=1")["result"]
    asks = f"openlab study claim s Better. --result {result}; openlab study repeat {result}"
    claude.script = steps(shell(asks), say("Done."))
    lab.wait(lab.spawn())
    told = claude.requests[-1].results[0]
    assert "only after the search has ended" in told and "on the reserve, with" not in told
    [judged] = lab.ok("study claims s")["claims"]
    assert (judged["verdict"], judged["retest"]) == ("supported", 1)
    [retested] = lab.nodes("retested")
    reads = ("study claims s", "study status s", "status", "context", f"explain {result}")
    reads += (f"explain {judged['claim']}", f"explain {retested.id}", "study tree s")
    claude.script = steps(
        shell("; ".join(f"openlab {each} --json" for each in reads)), say("Done.")
    )
    lab.wait(lab.spawn(role="lead"))
    told = claude.requests[-1].results[0]
    assert '"supported"' in told
    for number in (judged["score"]["value"], judged["baseline"]["value"], judged["p"]):
        assert str(number)[:8] not in told + claude.requests[-1].text


def test_a_night_races_its_best_results_and_retests_each_winner_once(lab):
    study(lab, run={"confirm_seeds": 2}, params={"wobble": 0.01, "slope": 0.0})
    lab.ok("study run s")
    branches = BRANCH.format("shallow", "any", "slope = [0.4]")
    branches += BRANCH.format("steep", "steep", "slope = [0.9, 1.0]")
    lab.write("s/proposal.toml", NIGHT.format(better_by=5) + branches)
    assert "could never be shown" in lab.refused("propose lint s")["message"]
    lab.write("s/proposal.toml", NIGHT.format(better_by=0) + branches)
    lab.signed("propose approve s --reason Go.")
    assert "four times in five" in lab.screen and "is kept back" in lab.screen
    lab.ok("propose execute s")
    report = lab.ok("propose report s")
    steep, shallow = report["hypotheses"]
    assert [row["verdict"] for row in (steep, shallow)] == ["supported"] * 2
    assert steep["comparison"]["against"][0]["name"] == shallow["best"]["result"]
    assert [(n.data["number"], n.data["seen"]) for n in lab.nodes("retest")] == [(1, 0), (2, 0)]
    assert (steep["best"]["seeds"], len(lab.nodes("repeat"))) == (3, 4)
    assert "SUPPORTED on the reserve" in lab.run("propose report s").stdout
    assert len(lab.nodes("trial")) == 4


def held(lab, tries, seed=0):
    """The output folder of that run of that try of a retest, once the run waits."""
    retest = until(lambda: lab.nodes("retest")[tries - 1 :], "the retest")[0]
    out = output_of(Workspace(lab.root).job_folder(retest.id) / f"result-{seed}", APPLY)
    until((out / "held").exists, "its run")
    return out


def kill_run(out, victim):
    warden = until(lambda: local.warden_of(out.parents[2]), "its warden")
    [killed] = [warden] if victim == "warden" else warden.children()
    killed.kill()


@pytest.mark.parametrize("victim", ["warden", "code"])
def test_after_an_accident_a_retest_has_one_more_try_for_nothing(lab, victim):
    study(lab, run={"confirm_seeds": 2})
    lab.ok("study run s")
    first, second = (lab.ok(f"study run s --set slope={n} --set held=1") for n in (1, 0.9))

    claiming = lab.start("study claim s Better. --json --result", first["result"])
    kill_run(held(lab, 1), victim)
    for seed in (0, 1):
        (held(lab, 2, seed) / "go").touch()
    judged = json.loads(claiming.communicate()[0])["data"]
    assert (judged["verdict"], judged["retest"], judged["p_needed"]) == ("supported", 1, 0.025)

    claiming = lab.start("study claim s Better. --json --result", second["result"])
    for tries in (3, 4):
        kill_run(held(lab, tries), victim)
    judged = json.loads(claiming.communicate()[0])["data"]
    assert judged["verdict"] == "inconclusive" and judged["repeat_could_decide"]
    assert [node.data["number"] for node in lab.nodes("retest")] == [1, 1, 2, 2]


def test_a_retest_that_is_cut_off_is_taken_again_for_nothing(lab):
    study(lab, params={"slope": 0.0})
    branch = BRANCH.format("shallow", "any", "slope = [1.0], nap = [3]")
    night = NIGHT.format(better_by=0)
    night = night[: night.index("[[hypothesis]]")] + night[night.rindex("[[hypothesis]]") :]
    lab.write("s/proposal.toml", night + branch)
    lab.signed("propose approve s --reason Go.")
    lead = lab.ok("propose execute s --detach")["lead"]
    until(lambda: lab.nodes("retest"), "the retest")
    lab.ok("supervisor stop")
    lab.ok("supervisor start")
    until(lambda: lab.nodes("retest")[1:], "the next supervisor to take it again")
    lab.ok(f"agent stop {lead} --reason Enough.")
    [row] = lab.ok("propose status s")["hypotheses"]
    assert row["repeat_could_decide"] and lab.ok("study status s")["retests"]["used"] == 1
    assert f"study repeat {row['best']['result']}" in lab.run("propose report s").stdout
