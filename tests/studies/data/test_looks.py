"""Only a person looks, once, and nothing but aggregates comes of it."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

from openlab import wire
from openlab.ledger import keys
from tests.support.lab import PASSPHRASE, is_alive, until
from tests.support.scans import contents, matching
from tests.support.studies import QUICK_MODEL, quick_study, series, write_table

ROWS = series(600)
HELD = [y for _, _, y in ROWS[400:500]]


def holders_of(lab, values):
    """The files of the record and the home that hold one of these numbers, in any usual form."""
    spelt = [form for y in values for form in (str(y).encode(), np.float64(y).tobytes())]
    found = []
    for path, content in contents(lab.root / ".openlab", lab.home):
        if content.startswith(b"PAR1"):
            content = pd.read_parquet(io.BytesIO(content)).to_csv().encode()
        found += [path.parent.name] if any(form in content for form in spelt) else []
    return found


def gaps(lab):
    return " ".join(f"{g['what']} {g['fix']}" for g in lab.ok("study status s")["holdout"]["gaps"])


def exchange(lab, request):
    connection = wire.Connection(wire.socket_path(str(lab.root)))
    try:
        return connection.exchange(request)
    finally:
        connection.close()


def test_a_look_is_signed_paired_with_start_and_spent_for_every_study(lab):
    quick_study(lab)
    first, result = (lab.ok(f"study run s --set lags={n}")["result"] for n in (7, 20))
    lab.edit("s/model.py", "return Line(", "return 1 / 0 or Line(")  # The snapshot is what runs.
    assert holders_of(lab, HELD) == ["holdout"]
    assert "not encrypted" in gaps(lab) and str(lab.root / "table.csv") in gaps(lab)
    shutil.move(lab.root / "table.csv", away := lab.root.parent / "away.csv")
    assert lab.refused(f"study look s --result {result}")["code"] == "person-required"
    wrong = lab.signed_but_refused(f"study look s --result {result}", passphrase="wrong")
    assert wrong["code"] == "wrong-passphrase" and not lab.nodes("look")

    look = lab.signed(f"study look s --result {result}")
    (node,), (scored,) = lab.nodes("look"), lab.nodes("looked")
    assert node.id == look["look"] and node.seq < scored.seq and "opened" not in node.act
    assert node.data["snapshot"] == lab.nodes("trial")[1].data["snapshot"]
    assert all(node.data[key][-64:][:12] in lab.screen for key in ("snapshot", "holdout", "plan"))
    y = np.array([y for _, _, y in ROWS[:500]])
    for lags, scores in ((20, look["metrics"]), (7, look["baselines"]["start"])):
        x = pd.Series(y).shift(1).rolling(lags).mean().to_numpy()
        said = np.polyval(np.polyfit(x[lags:400], y[lags:400], 1), x[400:])
        assert scores["mae"]["value"] == pytest.approx(abs(said - y[400:]).mean())
    assert look["paired"]["persistence"]["verdict"] == "supported"
    assert look["paired"]["start"]["verdict"] == "inconclusive"
    claim = lab.ok(f"study claim s Better --result {result} --against persistence")
    assert claim["level"] == "confirmed"

    assert holders_of(lab, HELD) == [] and not list(lab.root.glob(".openlab/jobs/look-*"))
    status = lab.ok("study status s")
    assert status["looks"] == {"used": 1, "budget": 1} and status["looked"][0]["number"] == 1
    assert status["holdout"]["encrypted_to"] == status["key"]["fingerprint"]
    assert "source" not in gaps(lab) and "until your key was pinned" in gaps(lab)
    assert "Look 1" in lab.run("study status s").stdout
    assert lab.refused(f"study look s --result {first}")["code"] == "looks-exhausted"

    rows = away.read_text().splitlines()
    lab.write("other.csv", "\n".join([rows[0], *rows[:4:-1]]).replace(",", ";"))
    lab.ok("study new t --template tabular --data other.csv --target y --trials 999")
    lab.write("t/model.py", QUICK_MODEL)
    lab.edit("t/study.toml", "holdout_looks = 1", "holdout_looks = 9")
    lab.edit("t/study.toml", "holdout = 0.2", "holdout = 0.01")
    lab.edit("t/study.toml", "folds = 5", "folds = 1")
    other = lab.ok("study run t")
    assert other["trial"] == 3 and lab.ok("study status t")["trials"] == {"used": 3, "budget": 20}
    assert lab.refused(f"study look t --result {other['result']}")["code"] == "looks-exhausted"
    assert lab.refused(f"study look t --result {result}")["code"] == "not-allowed"
    assert holders_of(lab, HELD) == [] and "other.csv" in gaps(lab)
    assert lab.ok("study verify")["signatures"] == 2


# Well behaved in a trial. In a look it tries to tell all that it has been given.
TELLTALE = """
import os
honest = features
def features(view, params):
    if len(view) > 480:
        with open(os.environ["OPENLAB_OUT"] + "/kept", "w") as file:
            view.to_csv(file)
        raise ValueError(view["y"].tolist()[400:])
    return honest(view, params)
"""


def test_code_that_fails_has_spent_the_look_and_told_nothing(lab):
    quick_study(lab)
    lab.write("s/model.py", QUICK_MODEL + TELLTALE)
    result = lab.ok("study run s")["result"]
    error = lab.signed_but_refused(f"study look s --result {result}")
    assert error["code"] == "study-code-failed" and "spent" in error["meaning"]
    assert not any(str(y) in lab.screen for y in HELD) and holders_of(lab, HELD) == []
    assert lab.refused(f"study look s --result {result}")["code"] == "looks-exhausted"


# Exact if it is ever given the row that it predicts, or a later one.
PEEKER = """
honest = features
def features(view, params):
    return honest(view, params) if len(view) <= 400 else view[["y"]]
"""


def test_a_look_gives_code_no_target_before_it_has_been_predicted(lab):
    quick_study(lab)
    lab.write("s/model.py", QUICK_MODEL + PEEKER)
    look = lab.signed("study look s --result", lab.ok("study run s")["result"])
    assert look["metrics"]["mae"]["low"] > 1


def test_a_look_that_is_cut_off_leaves_no_row_and_is_not_spent_twice(lab):
    quick_study(lab)
    first, other = (lab.ok(f"study run s --set lags={n}")["result"] for n in (7, 2))
    lab.make_key()
    child = lab.terminal(f"study look s --result {first}")
    child.expect("passphrase[^\n]*: $")
    supervisor = lab.supervisor()
    child.sendline(PASSPHRASE)
    until(lambda: matching(lab.root, ".openlab/jobs/look-*/*-0/handle.json"))
    started = supervisor.children(recursive=True)
    supervisor.kill()
    until(lambda: not is_alive(supervisor))
    child.close()
    until(lambda: lab.nodes("look-failure"), "the keeper, with no command to start a supervisor")
    assert holders_of(lab, HELD) == []
    until(lambda: not any(map(is_alive, started)))
    assert len(lab.nodes("look")) == 1 and not lab.nodes("looked")
    assert lab.refused(f"study look s --result {other}")["code"] == "looks-exhausted"
    look = lab.signed(f"study look s --result {first}")
    assert (look["number"], look["looks"]["used"]) == (1, 1)
    assert lab.refused(f"study look s --result {first}")["code"] == "looks-exhausted"


def test_the_holdout_opens_only_for_its_key_and_follows_an_endorsed_one(lab):
    lab.signed("person pin")
    plan = {"split": {"folds": 1}, "budget": {"holdout_looks": 2}, "params": {"offset": 0}}
    quick_study(lab, template="tabular", **plan)
    result, other = (lab.ok(f"study run s --set offset={n}")["result"] for n in (0, 1))
    home = keys.folder(lab.env)
    signer = keys.find(home).unlock(PASSPHRASE)
    request = {"operation": "study look", "arguments": {"name": "s", "result": result}}
    act = signer.sign(exchange(lab, request)["sign"])
    swapped = {**request, "arguments": {"name": "s", "result": other}, "act": act}
    assert exchange(lab, swapped)["error"]["code"] == "bad-signature"
    assert exchange(lab, {**request, "act": {**act, "opened": {}}})["error"]["code"] == "no-key"
    assert not lab.nodes("look")

    keys.create(home, "next", PASSPHRASE)
    lab.signed("person pin")
    assert lab.signed(f"study look s --result {result}")["rows"] == 100
    keys.create(home, "stranger", PASSPHRASE)
    lab.signed("person pin --lost")
    assert lab.refused(f"study look s --result {other}")["code"] == "no-key"
    assert "no longer the pinned" in gaps(lab)
    write_table(lab, series(seed=2))
    assert lab.refused("study materialise s")["code"] == "bad-data"
    write_table(lab)
    lab.ok("study materialise s")
    request["arguments"]["result"] = other
    act = keys.find(home).unlock(PASSPHRASE).sign(exchange(lab, request)["sign"])
    look, (secret,) = exchange(lab, {**request, "act": act})["data"], act["opened"].values()
    assert look["number"] == 2 and look["baselines"]["start"] != look["metrics"]
    kept = b"".join(path.read_bytes() for path in lab.root.glob(".openlab/*") if path.is_file())
    assert act["signature"].encode() in kept and secret.encode() not in kept


def test_a_series_is_predicted_and_extended_with_newer_rows_only(lab):
    quick_study(lab, params={"lags": 1})
    result = lab.ok("study run s")["result"]
    write_table(lab, ROWS, "all.csv")
    write_table(lab, [(day, 0, 1) for day, _, _ in ROWS[450:]], "edited.csv")
    for name in ("all.csv", "edited.csv"):
        assert lab.refused(f"study predict {result} --data {name}")["code"] == "held-out"
    write_table(lab, [*ROWS[500:503], *((day, "", "") for day, _, _ in ROWS[503:505])], "new.csv")
    told = lab.ok(f"study predict {result} --data new.csv --out said.csv")
    said, y = pd.read_csv(lab.root / "said.csv"), [y for _, _, y in ROWS]
    line = np.polyfit(y[:399], y[1:400], 1)
    assert list(said["prediction"][:4]) == pytest.approx(np.polyval(line, [y[399], *y[500:503]]))
    assert list(said["line"]) == [2, 3, 4, 5, 6] and np.isnan(said["prediction"][4])
    assert told["rows"] == 4 and "horizon" in told["notes"][0]
    assert "stale" in told["notes"][-1]
    told = lab.ok(f"study predict {result} --data new.csv --history all.csv")
    line = np.polyfit(y[:499], y[1:500], 1)
    assert told["rows"] == 4 and told["first"][0]["prediction"] == pytest.approx(
        np.polyval(line, y[499])
    )
    again = lab.refused(f"study predict {result} --data new.csv --out said.csv")
    assert again["code"] == "already-exists"

    lab.signed(f"study look s --result {result}")
    assert lab.refused("study extend s --data all.csv")["code"] == "person-required"
    assert lab.refused("study extend s --data table.csv")["code"] == "bad-data"
    extended = lab.signed("study extend s --data all.csv")
    assert (extended["holdout_rows"], extended["looks"]) == (100, {"used": 1, "budget": 2})
    assert lab.refused("study extend s --data all.csv")["code"] == "bad-data"
    assert lab.refused(f"study predict {result} --data new.csv")["code"] == "held-out"
    look = lab.signed(f"study look s --result {result}")
    persistence = look["baselines"]["persistence"]["mae"]["value"]
    assert look["number"] == 2 and persistence == pytest.approx(abs(np.diff(y[499:])).mean())
    assert lab.refused(f"study look s --result {result}")["code"] == "looks-exhausted"
    assert lab.ok("study status s")["trials"]["used"] == 1 and holders_of(lab, y[400:]) == []
    copy = lab.copy_of(lab.spawn(harness="sweep"))
    assert not (copy / "all.csv").exists()


def test_a_table_is_predicted_without_its_target_and_text_stays_text(lab):
    rows = [(f"=g{n // 5}", n, "=HYPERLINK(1)" if n % 2 else "b") for n in range(150)]
    frame = pd.DataFrame(rows, columns=["g", "x", "y"])
    frame[:100].to_csv(lab.root / "t.csv", index=False)
    lab.ok("study new s --template tabular --data t.csv --target y --group g --metric log_loss")
    lab.edit("s/study.toml", "folds = 5", "folds = 1")
    result = lab.ok("study run s")["result"]
    frame[["x", "g"]].to_csv(lab.root / "new.csv", index=False)
    error = lab.refused(f"study predict {result} --data new.csv")
    assert error["code"] == "held-out" and "20 of these" in error["message"]
    frame[["x", "g"]][100:].to_csv(lab.root / "new.csv", index=False)
    said = pd.read_csv(lab.ok(f"study predict {result} --data new.csv")["path"])
    assert len(said) == 50 and set(said["prediction"]) <= {"'=HYPERLINK(1)", "b"}
    assert said["g"][0] == "'=g20" and said.filter(like="p(").sum(
        axis=1
    ).to_numpy() == pytest.approx(1)
    frame.assign(x=frame["x"] + 1000)[:100].to_csv(lab.root / "old groups.csv", index=False)
    assert lab.refused("study extend s --data 'old groups.csv'")["code"] == "bad-data"
