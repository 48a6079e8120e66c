import hashlib
import itertools
import json

import pytest
import tomlkit

from tests.support import typesetting
from tests.support.indexes import paper, serving
from tests.support.lab import Lab
from tests.support.studies import quick_study

NUMBERS = itertools.count(1)
ROW = "ours 87.5% 0.4 theirs 75.0%"
TABLE = b"x,part,y\n" + b"".join(
    b"%d,%s,%s\n" % (n, b"test" if n >= 32 else b"train", b"odd" if n % 2 and n != 39 else b"even")
    for n in range(40)
)
COPY = """
import os, shutil
shutil.copy(os.environ["OPENLAB_IN"] + "/t", os.environ["OPENLAB_OUT"] + "/data.csv")
"""
PARITY = """
import os, pandas
class model:
    def fit(self, X, y):
        got = [pandas.read_parquet(f"{os.environ['OPENLAB_IN']}/{n}") for n in ("train", "predict")]
        assert sorted(os.listdir(os.environ["OPENLAB_IN"])) == ["fit.py", "predict", "train"]
        assert (len(got[0]), list(got[1])) == (32, ["x"])
    def predict(self, X):
        return ["odd" if x % 2 else "even" for x in X.x]
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("plans"))
    yield lab
    log = lab.close()
    assert "Traceback" not in log, log


@pytest.fixture
def p():
    """A name for this test's replication."""
    return f"p{next(NUMBERS)}"


@pytest.fixture
def indexes(lab, loopback_only):
    yield from serving(lab)


@pytest.fixture
def plan(lab, indexes, p):
    """A plan that passes lint, for a paper that came by its DOI."""
    indexes.papers["openalex"] = [paper("Parity", doi="10.1000/p", pdf="/files/p.pdf")]
    indexes.files = {
        "/files/p.pdf": typesetting.pages(f"Table 1: Scores.\n\n{ROW}"),
        "/files/t": TABLE,
    }
    source = lab.ok(f"replicate new {p} 10.1000/p")["paper"]
    fields = json.dumps({"ours": 87.5, "sd": 0.4, "theirs": 75})
    given = {"name": p, "source": source, "page": 1, "quote": ROW, "fields": fields}
    check = {"id": "a", "method": "parity", "where": "Table 1", "field": "ours", "units": "percent"}
    check |= {"extraction": lab.call("study extract", **given)["extraction"], "metric": "accuracy"}
    check["tolerance"] = {"value": 1.2, "basis": "spread", "field": "sd", "why": "Three sd."}
    download = {
        "name": "t",
        "url": f"{indexes.url}/files/t",
        "sha256": hashlib.sha256(TABLE).hexdigest(),
    }
    lab.write(f"{p}/recipes/data.py", COPY)
    return {
        "study": {"template": "replication", "paper": source},
        "data": {"recipe": "recipes/data.py", "target": "y", "download": [download]},
        "split": {"kind": "column", "column": "part", "why": "It is given."},
        "method": [{"id": "parity", "description": "Odd or even."}],
        "check": [check],
    }


def test_lint_holds_numbers_units_tolerances_and_coverage_to_the_paper(lab, plan, p):
    def problems(**changes):
        lab.write(f"{p}/study.toml", tomlkit.dumps({**plan, "check": [plan["check"][0] | changes]}))
        return [
            (each["message"], each["fix"]) for each in lab.refused("replicate lint", p)["problems"]
        ]

    def tolerance(value, basis, **more):
        return {"value": value, "basis": basis, "why": "Because.", **more}

    assert lab.ok(f"replicate status {p}")["state"] == "unplanned"
    found = problems(units="fraction", where="Table 10", tolerance=tolerance(0.2, "rounding"))
    assert len(found) == 3
    for said in ("nothing of the paper's Table 1", "87.5 is a percentage", "at most 0.1:"):
        assert said in str(found)
    assert "at most 1.2:" in str(problems(tolerance=tolerance(1.3, "spread", field="sd")))
    assert "at most 6.25:" in str(problems(tolerance=tolerance(7, "gap", field="theirs")))
    assert "justify itself" in str(problems(tolerance=tolerance(7, "spread", field="ours")))
    assert len(problems(field="typed", method="other")) == 3


def test_data_comes_by_its_hash_and_code_never_holds_a_scored_target(lab, indexes, plan, p):
    lab.write(f"{p}/study.toml", tomlkit.dumps(plan))
    indexes.files["/files/t"] = TABLE + b"40,test,odd\n"
    assert "not the plan's" in lab.refused(f"replicate approve {p} --reason x")["message"]
    indexes.files["/files/t"] = TABLE
    lab.signed(f"replicate approve {p} --reason x")
    with open(lab.ok(f"replicate data {p}")["path"]) as file:
        assert len(file.readlines()) == 1 + 32

    lab.write(f"{p}/methods/parity.py", PARITY.replace("in X.x", "in X.x[1:]"))
    assert lab.refused(f"replicate run {p} parity")["code"] == "study-code-failed"
    lab.write(f"{p}/methods/parity.py", PARITY)
    answer = lab.ok(f"replicate run {p} parity")
    (row,) = answer["checks"]
    assert (row["ours"], row["verdict"], answer["trials"]["used"]) == (87.5, "supported", 2)


@pytest.mark.parametrize(
    ("split", "file"),
    [({"kind": "none"}, "copy.csv"), ({"kind": "column", "column": "part"}, "shown.csv")],
)
def test_a_study_cannot_hold_out_rows_that_a_replication_has_shown(lab, plan, p, split, file):
    name = split["kind"]
    rows = [f"{name}{n},{n * n % 41},{'train' if n % 3 else 'test'},{n % 7}\n" for n in range(100)]
    lab.write("shown.csv", "".join(["a,b,part,y\n", *rows]))
    lab.write("copy.csv", "".join(["a,b,part,y\n", *reversed(rows)]))
    plan["data"] = {"file": "../shown.csv", "target": "y"}
    plan["split"] = {**split, "why": "x"}
    lab.write(f"{p}/study.toml", tomlkit.dumps(plan))
    lab.signed(f"replicate approve {p} --reason x")
    lab.ok(f"study new {name} --template tabular --data {file} --target y")
    assert f"the replication {p} shows" in lab.refused(f"study materialise {name}")["message"]
    assert name not in {node.topic for node in lab.nodes("dataset")}


def test_a_replication_cannot_show_rows_that_a_study_withholds(lab, plan, p):
    quick_study(lab)
    lab.ok("study materialise s")
    plan["data"], plan["split"] = (
        {"file": "../table.csv", "target": "y"},
        {"kind": "none", "why": "x"},
    )
    lab.write(f"{p}/study.toml", tomlkit.dumps(plan))
    assert "withheld by the study s" in lab.refused(f"replicate approve {p} --reason x")["message"]
    assert p not in {node.topic for node in lab.nodes("replication-rows")}
