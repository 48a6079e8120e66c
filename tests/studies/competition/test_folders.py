"""Reading a competition's folder, and filling in its sample."""

from types import SimpleNamespace

import pandas as pd
import pytest

from openlab.errors import Refusal
from openlab.studies.competition import description, layout, submission
from openlab.studies.proposals.proposal import Submission
from tests.support import competitions
from tests.support.datasets import plan_of

TEST = pd.DataFrame({"id": ["007", "=b"], "x": [1, 2]})


def folder_of(tmp_path, target, answers, test=TEST):
    train = pd.DataFrame({"id": list("pqrs"), "x": [3, 4, 5, 6], **target})
    return competitions.write(tmp_path / "c", train, test, TEST[["id"]][::-1].assign(**answers))


def filled(found, classes, values):
    study = SimpleNamespace(name="s", plan=plan_of(metric=found.metric))
    paths = {"test": str(found.test), "sample": str(found.sample)}
    terms = Submission(
        competition="c", minutes=1, id=found.id, positive=found.positive, select="best", **paths
    )
    return submission.filled(study, terms, classes, values)[0].decode().split()


@pytest.mark.parametrize(
    ("text", "metric"),
    [
        (competitions.DESCRIPTION, "mae"),
        ("Evaluation\n---\nBy [area under the ROC curve](x), not by accuracy.", "auc"),
        ("### Evaluation\n\nThe multi-class **logarithmic loss**.", "log_loss"),
        ("**Metric**\nRoot-Mean-Squared-Error (RMSE)", "rmse"),
        ("Scored by balanced accuracy.", "balanced_accuracy"),
    ],
)
def test_the_metric_comes_from_the_description(text, metric):
    assert description.metric_of(text) == metric


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("# Evaluation\nQuadratic weighted kappa, unlike accuracy.", "kappa"),
        ("# Evaluation\nRoot Mean Squared Logarithmic Error", "does not have"),
        ("# Evaluation\nRoot-Mean-Squared-Error (RMSE) between the logarithm of", "does not have"),
        ("High accuracy, low MAE.", "several"),
        ("Have fun.", "no metric"),
    ],
)
def test_a_metric_is_never_guessed(text, why):
    with pytest.raises(Refusal, match=why):
        description.metric_of(text)


def test_a_column_of_classes_holds_only_classes_of_the_data(tmp_path):
    found = layout.read(folder_of(tmp_path, {"y": list("abab")}, {"y": "a"}), None, "f1", None)
    assert filled(found, ["a", "b"], ["b", "a"]) == ["id,y", "=b,a", "007,b"]
    with pytest.raises(Refusal, match="no class of the data"):
        filled(found, ["a", "b"], ["b", "=cmd()"])


def test_one_column_of_probabilities_is_for_the_positive_class(tmp_path):
    folder = folder_of(tmp_path, {"y": ["TRUE", "FALSE"] * 2}, {"Probability": 0.5})
    chances = [{"False": 0.25, "True": 0.75}, {"False": 1, "True": 0}]
    for positive, lines in ((None, ["=b,0.0", "007,0.75"]), ("False", ["=b,1.0", "007,0.25"])):
        found = layout.read(folder, None, "auc", positive)
        assert filled(found, [False, True], chances) == ["id,Probability", *lines]


def test_each_class_can_have_a_column(tmp_path):
    folder = folder_of(tmp_path, {"kind": list("abca")}, {"c": 0, "a": 1, "b": 0})
    found = layout.read(folder, None, "log_loss", None)
    lines = filled(found, ["a", "b"], [{"a": 0.25, "b": 0.75}, {"a": 1}])
    assert (found.target, lines) == ("kind", ["id,c,a,b", "=b,0.0,1.0,0.0", "007,0.0,0.25,0.75"])


def test_rows_go_by_their_ids_under_any_name_and_only_without_them_by_order(tmp_path):
    renamed = folder_of(tmp_path / "a", {"y": 1}, {"y": 0}, TEST.rename(columns={"id": "key"}))
    without = folder_of(tmp_path / "b", {"y": 1}, {"y": 0}, TEST[["x"]])
    assert filled(layout.read(renamed, None, None, None), [], [7, 8])[1:] == ["=b,8.0", "007,7.0"]
    assert filled(layout.read(without, None, None, None), [], [7, 8])[1:] == ["=b,7.0", "007,8.0"]


def test_test_files_are_found_by_the_samples_ids(tmp_path):
    folder = folder_of(tmp_path, {"y": [1, 2, 3, 4]}, {"y": 0})
    for path in ("train/p.png", "test/=b.png", "test/007.png"):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).touch()
    found = layout.read(folder, None, None, None)
    assert (found.labels.name, found.unusable) == ("train.csv", ["x"])
    assert filled(found, [], [7, 8]) == ["id,y", "=b,8.0", "007,7.0"]


@pytest.mark.parametrize(
    ("target", "answers", "test", "metric", "why"),
    [
        ({"y": 1, "z": 2}, {"y": 0, "z": 0}, TEST, "mae", "asks for 2 targets"),
        ({"y": 1, "z": 2}, {"answer": 0}, TEST, "mae", "--target"),
        ({"y": 1}, {"y": 0}, TEST[:1], "mae", "line 2: id '=b' is not in test.csv"),
        ({"y": 1}, {"y": 0}, pd.concat([TEST, TEST]), "mae", "is there twice"),
        ({"y": 1}, {"y": 0}, TEST.assign(y=3), "mae", "has the target"),
        ({"y": list("abab")}, {"y": 0}, TEST, "auc", "--positive a or b"),
        ({"y": list("abca")}, {"y": 0}, TEST, "auc", "3 classes"),
        ({"y": list("abca")}, {"a": 0, "b": 0}, TEST, "log_loss", "not the classes"),
    ],
)
def test_a_folder_that_cannot_be_entered_says_why(tmp_path, target, answers, test, metric, why):
    with pytest.raises(Refusal, match=why):
        layout.read(folder_of(tmp_path, target, answers, test), None, metric, None)


@pytest.mark.parametrize(
    ("name", "times", "found"),
    [
        ("sold", pd.date_range("2020-01-01", periods=102), ("sold", "2020-03-11", "2020-03-31")),
        ("Year", range(1900, 2002), ("Year", "1970", "1990")),
        ("Year", [*range(1900, 2000), 1950, 2001], None),
        ("row", range(102), None),
        ("Year", [*range(2010, 2015)] * 20 + [2015] * 2, ("Year", "2012", "2014")),
        ("Year", [*range(2010, 2014)] * 25 + [2015] * 2, None),
        (
            "sold",  # The test rows are 01/04/2020 and 02/04/2020.
            pd.date_range(end="2020-04-02", periods=102).strftime("%d/%m/%Y"),
            ("sold", "2020-03-02", "2020-03-22"),
        ),
    ],
)
def test_rows_are_split_by_time_only_if_the_test_rows_are_later(tmp_path, name, times, found):
    rows = pd.DataFrame({"id": [f"r{n}" for n in range(102)], name: times, "y": 1.5})
    train, test = rows[:100].sample(frac=1, random_state=0), rows[100:].drop(columns="y")
    folder = competitions.write(tmp_path / "c", train, test, test[["id"]].assign(y=0))
    assert layout.read(folder, None, None, None).by_time == found


def test_an_id_that_recurs_over_time_is_no_group(tmp_path):
    rows = pd.DataFrame({"id": ["a", "b"] * 51, "week": [n // 2 for n in range(102)], "y": 1.5})
    train, test = rows[:100], rows[100:].drop(columns="y")
    folder = competitions.write(tmp_path / "c", train, test, test[["id"]].assign(y=0))
    found = layout.read(folder, None, None, None)
    assert (found.by_time.time, found.group) == ("week", None)
