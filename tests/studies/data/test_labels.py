"""A label is its text. No two are made one, on the way in or on the way back from a model."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss

from openlab.studies.data import materialise, numbers
from openlab.studies.data.split import FOLD
from openlab.studies.kinds.script import predictions
from openlab.studies.kinds.script.jobs import Unusable
from openlab.studies.plans.seal import Sealed
from openlab.studies.trials import scoring
from tests.support.datasets import Shelf, plan_of, table

ALIKE = [
    ["345.1", "345.10", "345.2"],
    ["1", "1.0", "2"],
    ["1e3", "1000", "10e2"],
    ["7", "07", "+7"],
    ["0", "-0", "1"],
    ["1,000", "1000", "5"],
    ["5%", "$5", "5"],
    ["9007199254740992", "9007199254740993", "1"],
    ["1.2.10", "01.2.10", "1.02.10"],
]


def labelled(names, column="y"):
    return table(60 * len(names)).drop(columns="date").assign(**{column: names * 60})


def scores(tmp_path, frame, metric, predict):
    shelf = Shelf(tmp_path)
    rows = materialise.load(shelf.objects, shelf.add(frame, metric=metric)["research"])
    plan = plan_of(metric=metric)
    plan.evaluation.baselines[:] = ["constant"]
    truth = rows.y[rows[FOLD] >= 0].tolist()
    study = Sealed("s", shelf.nodes[0], plan, shelf.nodes[0])
    return truth, scoring.trial(shelf.objects, study, rows, list(map(predict, truth)))["metrics"]


@pytest.mark.parametrize("names", ALIKE, ids=" ".join)
def test_classes_and_groups_that_are_equal_as_numbers_stay_apart(shelf, names):
    made = shelf.add(labelled(names), metric="accuracy")
    assert set.union(*shelf.parts(made)) == set(names)
    groups = [*names, *map(str, range(100, 120))]
    made = shelf.add(labelled(groups, "g").assign(a=lambda t: t.a + t.b, b=0), group="g")
    assert set.union(*shelf.parts(made, "g")) == set(groups)


def test_json_numbers_keep_their_spelling(shelf):
    lines = (f'{{"a": {a}, "y": {y}}}\n' for a, y in enumerate(["345.1", "345.10"] * 50))
    (path := shelf.root / "t.jsonl").write_text("".join(lines))
    assert set.union(*shelf.parts(shelf.add(path, metric="accuracy"))) == {"345.1", "345.10"}


def test_whole_numbers_stay_numbers_for_the_code(shelf):
    assert set.union(*shelf.parts(shelf.add(labelled(["0", "1"]), metric="accuracy"))) == {0, 1}


def test_a_label_of_the_holdout_file_does_not_become_one_of_the_training_file(shelf):
    labelled(["1", "2"]).to_csv(shelf.root / "train.csv", index=False)
    table(40, seed=1).assign(y=["01", "2"] * 20).to_csv(shelf.root / "test.csv", index=False)
    split = {"holdout_file": "../test.csv"}
    made = shelf.add(shelf.root / "train.csv", split=split, metric="accuracy")
    assert shelf.parts(made) == [{"1", "2"}, {"1", "2"}, {"01", "2"}]


@pytest.mark.parametrize("metrics", [("mae", "accuracy"), ("accuracy", "mae")], ids=" then ".join)
def test_rows_are_known_again_whether_their_target_was_read_as_text_or_as_numbers(shelf, metrics):
    frame = pd.DataFrame({"a": np.arange(200) / 8, "y": np.arange(200) % 4 + 0.5})
    first = shelf.add(frame, metric=metrics[0])
    second = shelf.add(frame, split={"seed": 5}, metric=metrics[1])
    assert second["pool"] == first["pool"]
    assert shelf.parts(second, "a") == shelf.parts(first, "a")


def test_a_model_that_confuses_two_such_classes_is_scored_as_wrong(tmp_path):
    truth, found = scores(tmp_path, labelled(["345.1", "345.10"]), "accuracy", lambda _: 345.1)
    assert found["accuracy"]["value"] == pytest.approx(truth.count("345.1") / len(truth))
    assert found["accuracy"]["value"] < 0.6


def test_a_class_that_the_rows_lack_may_have_a_share(tmp_path):
    said = {"a": 0.5, "b": 0.3, "c": 0.2}
    truth, found = scores(tmp_path, labelled(["a", "b"]), "log_loss", lambda _: said)
    wanted = log_loss(truth, np.tile([*said.values()], (len(truth), 1)), labels=[*said])
    assert found["log_loss"]["value"] == pytest.approx(wanted)


def parse(text, metric, classes):
    return predictions.parse(plan_of("script", metric=metric), text, ["1"], classes)


def test_a_script_may_name_a_class_that_its_training_rows_lack():
    found = parse("id,p_c,p_a,p_b\n1,0.2,0.5,0.3\n", "log_loss", ["a", "b"])
    assert found == [{"a": 0.5, "b": 0.3, "c": 0.2}]
    with pytest.raises(Unusable):
        parse("id,p_a,p_b,p_c\n1,0.5,0.3,0.4\n", "log_loss", ["a", "b"])


def test_a_scripts_columns_and_cells_find_their_own_class():
    classes = ["345.1", "345.10"]
    found = parse("id,p_345.10,p_345.1\n1,0.75,0.25\n", "log_loss", classes)
    assert found == [{"345.1": 0.25, "345.10": 0.75}]
    assert parse("id,prediction\n1,345.10\n", "accuracy", classes) == ["345.10"]
    assert parse("id,prediction\n1,2.5\n", "accuracy", ["1.50", "2.50"]) == ["2.50"]  # By pandas.
    assert parse("id;prediction\n1;1,5\n", "accuracy", ["1,5", "1.5"]) == ["1,5"]


@pytest.mark.parametrize("cells", [["-0.0", "0.0", "0.1"], ["-0,0", "0,0"], ["-0.0"]])
def test_the_zeros_that_rounding_leaves_are_no_sign_of_classes(cells):
    assert not numbers.may_be_codes(pa.chunked_array([cells * 9]))


def test_a_new_study_asks_whether_such_a_target_is_classes(lab):
    frame = pd.DataFrame({"x": range(90), "y": ["345.1", "345.10", "犬"] * 30})
    lab.write("t.jsonl", "\n".join(map(json.dumps, frame[frame.y != "犬"].to_dict("records"))))
    new = "study new s --template tabular --target y --data"
    assert "--metric accuracy" in lab.refused(f"{new} t.jsonl")["fix"]
    frame.to_csv(lab.root / "t.csv.gz", index=False, encoding="shift_jis")
    assert lab.refused(f"{new} t.csv.gz --encoding klingon")["code"] == "usage"
    lab.ok(f"{new} t.csv.gz --encoding shift_jis --metric accuracy")
    assert lab.ok("study materialise s")["rows"] == 90
