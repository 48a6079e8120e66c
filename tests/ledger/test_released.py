"""What an earlier release stored opens whole."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import openlab
from openlab import sdk
from openlab.ledger import verify
from openlab.ledger.acts import PERSON_KINDS
from openlab.ledger.nodes import FORMAT, FREED
from openlab.ledger.record import Record
from tests.support import declarations, released
from tests.support.ledgers import open_ledger

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("format_", range(1, FORMAT + 1))
def test_a_released_workspace_verifies_reads_and_goes_on(lab, format_):
    bundle = released.unpack(lab.root.parent, format_) / "bundle"
    assert lab.ok("study verify")["signatures"] == 3
    assert (
        subprocess.run([sys.executable, bundle / "verify.py"], capture_output=True).returncode == 0
    )
    for where in ((), (bundle,)):
        assert {study["study"] for study in lab.ok("status", *where)["studies"]} == {"s", "outside"}
    status = lab.ok("study status s")
    assert (status["trials"]["used"], status["best"]["params"]) == (3, {"slope": 2})
    assert lab.ok("study claims s")["claims"][0]["level"] == "confirmed"
    assert lab.ok("propose status s")["state"] == "finished"
    assert lab.ok("compare outside")["findings"][0]["estimate"] == pytest.approx(0.08 / 3)

    fourth = lab.ok("study run s --set slope=1.9")
    assert fourth["trial"] == 4
    assert lab.signed("study look s --result", fourth["result"])["metrics"]["mae"]["value"] < 1


def test_the_first_command_does_not_wait_for_the_worker_that_reads_its_rows_again(lab):
    released.unpack(lab.root.parent)
    lab.ok("supervisor start")
    (worker,) = lab.supervisor().children()
    assert os.readlink(f"/proc/{worker.pid}/fd/2") == str(lab.root / ".openlab/supervisor.log")


@pytest.mark.parametrize("format_", range(1, FORMAT + 1))
def test_every_released_node_is_as_its_kind_declares(tmp_path, format_):
    ledger = released.unpack(tmp_path, format_) / "lab/.openlab/ledger.sqlite"
    with Record.open(ledger) as record:
        verify.chain(record)
    assert declarations.faults(ledger) == []


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        ({"objects": []}, "freed.copies: Field required"),
        ({"objects": [1], "copies": []}, "freed.objects.0: Input should be a valid string"),
        ({"objects": [], "copies": [], "why": ""}, "freed.why: Extra inputs are not permitted"),
    ],
)
def test_a_node_that_differs_from_its_declaration_is_found(tmp_path, data, fault):
    with closing(open_ledger(tmp_path)) as ledger:
        ledger.append(FREED.entry("", data))
    assert declarations.faults(ledger.path) == [fault]


def test_a_newer_record_is_refused_and_left_alone(lab):
    released.unpack(lab.root.parent)
    ledger = lab.root / ".openlab/ledger.sqlite"
    with closing(sqlite3.connect(ledger)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = ledger.read_bytes()
    for command in ("study status s", "study verify", "study run s"):
        assert lab.refused(command)["code"] == "newer-record"
    assert ledger.read_bytes() == before
    ledger.unlink()


def test_the_pages_name_every_person_act_and_public_name():
    page = (DOCS / "record-format.md").read_text()
    listed = page.split("may have one:")[1].split("`act`")[0]
    assert set(re.findall("`(.+?)`", listed)) == PERSON_KINDS
    promised = set(re.findall(r"\w+", page.split("## Compatibility")[1]))
    assert {*openlab.__all__, *sdk.__all__} <= promised
