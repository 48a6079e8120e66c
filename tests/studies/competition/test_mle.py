"""`benchmark mle`, from a competition's folder to what the grader reads."""

import json
from pathlib import Path

import pandas as pd
import pytest
import tomlkit

from openlab.errors import Refusal
from openlab.ledger.gate import Ledger
from openlab.ledger.nodes import Entry
from openlab.studies.guards import GUARDS
from tests.support import competitions
from tests.support.messages_api import shell, steps

# Guesses the high as the low plus `gap`. On the test rows alone, it can be told to go wrong.
TRAIN = """
import csv, os, sys
params = dict(word.split("=") for word in sys.argv[1:])
rows, gap = list(csv.DictReader(open(os.environ["OPENLAB_PREDICT"]))), float(params.get("gap", 0))
is_test = rows[0]["Day"] >= "00400"
with open(os.environ["OPENLAB_OUT"] + "/predictions.csv", "w") as file:
    lines = [[r["id"], "nan" if is_test and gap == 8 else float(r["temp_min"]) + gap] for r in rows]
    csv.writer(file).writerows([["id", "prediction"], *lines])
"""


@pytest.fixture
def answers(lab):
    """Makes the competition. Its sample has another order than its test rows."""
    train, test = competitions.seattle()
    sample = test[["Day"]][::-1].assign(temp_max=0)
    folder = lab.home / "seattle" / "prepared" / "public"
    lab.public = competitions.write(folder, train, test.drop(columns="temp_max"), sample)
    return test[::-1].reset_index(drop=True)


def submitted(done):
    line = json.loads(Path(done["jsonl"]).read_text())
    assert line == {"competition_id": "seattle", "submission_path": done["submission"]}
    return pd.read_csv(line["submission_path"], dtype={"Day": str})


def test_one_signature_leads_to_a_valid_submission_that_has_learnt_something(lab):
    train, test = (d.assign(Wet=(d.precipitation > 0) * 1) for d in competitions.seattle())
    inputs = test.drop(columns=["Wet", "precipitation", "weather"])  # Those give it away.
    sample, description = test[["Day"]].assign(Wet=0.5), "# Evaluation\nArea under the ROC curve."
    public = competitions.write(lab.home / "rain", train, inputs, sample, description)
    lab.env |= {"TIME_LIMIT_SECS": "3600", "SUBMISSION_DIR": str(lab.home / "submission")}
    lab.env["COMPETITION_ID"] = "seattle"
    lab.ok("benchmark mle --prepare --trials 1 --budget-usd 2 --data", public)
    lab.edit("mle-seattle/study.toml", "folds = 5", "folds = 1")
    done = lab.signed("benchmark mle --data", public)
    assert lab.screen.count("Enter the passphrase") == 1
    assert "within 60 minutes in all" in lab.screen and "by the best auc" in lab.screen
    assert done["submission"] == str(lab.home / "submission" / "submission.csv")
    assert (done["state"], done["target"], done["rows"]) == ("finished", "Wet", 100)

    ours = submitted(done)
    assert list(ours) == ["Day", "Wet"] and list(ours.Day) == list(test.Day)
    wet, dry = (ours.Wet[test.Wet.to_numpy() == each].to_numpy() for each in (1, 0))
    assert ours.Wet.between(0, 1).all() and (wet[:, None] > dry).mean() > 0.75
    dataset = lab.nodes("dataset")[0].data
    assert dataset["holdout_rows"] == 80 and "precipitation" not in dataset["columns"]
    lead = lab.nodes("agent")[0]
    assert lab.nodes("submission")[0].seq < lead.seq and not lab.nodes("look")
    assert lab.agent(lead.id)["budget_usd"] == 2
    assert lab.nodes("approval")[0].at < lead.data["until"]["at"] - 45 * 60 < lead.at


def test_a_forecast_is_scored_on_later_rows_and_its_agents_reach_no_host(lab, claude):
    days = pd.concat(competitions.seattle()).drop(columns="Day").sort_values("date")
    train, test = days[:400], days[400:].drop(columns="temp_max")
    public = competitions.write(lab.home / "later", train, test, test[["date"]].assign(temp_max=0))
    fetch = "python -c 'import urllib.request as web; web.urlopen(\"http://github.com\")'"
    claude.script = steps(shell(fetch))
    done = lab.signed("benchmark mle --competition seattle --harness claude --data", public)
    assert list(submitted(done).date) == list(test.date)
    shown = pd.read_csv(lab.root / ".openlab/exploration/mle-seattle.csv")
    assert sorted(shown.date) == list(pd.to_datetime(train.date[:280]).astype(str))
    assert "Agents may reach no host." in lab.screen
    assert "403" in claude.requests[1].results[0] and not lab.nodes("host")


def test_the_sealed_rule_selects_and_nothing_done_afterwards_changes_it(lab, answers):
    lab.write("train.py", TRAIN)
    command = f"benchmark mle --data {lab.public} --command 'python train.py {{params}}'"
    assert lab.ok(command, "--prepare")["state"] == "prepared"
    proposal = tomlkit.parse((lab.root / "mle-seattle/proposal.toml").read_text())
    proposal["branch"][0]["search"] = {"gap": [4, 8, -3]}
    lab.write("mle-seattle/proposal.toml", tomlkit.dumps(proposal))
    assert lab.signed("propose approve mle-seattle --reason Enter")["competition"] == "seattle"

    done = lab.ok(command)  # With no terminal, as in the benchmark's container.
    four, eight, _ = lab.nodes("result")
    assert done["selected"]["result"] == four.id
    assert [each["result"] for each in done["passed_over"]] == [eight.id]
    assert submitted(done).temp_max.tolist() == pytest.approx((answers.temp_min + 4).tolist())

    better = lab.call("study run", name="mle-seattle", set=["gap=7"])
    assert better["metrics"]["mae"]["value"] < done["selected"]["value"]
    lab.write("submission/submission.csv", "Day,temp_max\n")
    again = lab.ok(command)
    assert again["selected"] == done["selected"] and len(submitted(again)) == 100
    assert "--budget-usd 5.0, not 1" in lab.refused(command, "--budget-usd", 1)["message"]

    lab.ok("supervisor stop")
    ledger = Ledger(lab.root / ".openlab" / "ledger.sqlite", GUARDS)
    last = ledger.last("submission").data
    for forged in ({"of": better["result"]}, {"passed_over": []}):
        with pytest.raises(Refusal, match="the signed rule does not select"):
            ledger.append(Entry("submission", "mle-seattle", {**last, **forged}))
    ledger.close()


def test_code_that_outlasts_the_time_cap_is_not_waited_for(lab, answers):
    lab.write("train.py", f"{TRAIN}\nimport time; time.sleep(600 * is_test)")
    flags = "--minutes 0.02 --command 'python train.py' --data"
    assert lab.signed_but_refused(f"benchmark mle {flags}", lab.public)["code"] == "timed-out"
    assert not lab.nodes("agent") and not (lab.root / "submission").exists()
