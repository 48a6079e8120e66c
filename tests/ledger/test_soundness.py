"""A damaged record never looks sound, at any door."""

import shutil

import pytest

from openlab.errors import Refusal
from openlab.ledger import soundness, verify
from openlab.ledger.nodes import Entry
from openlab.operations.show import source
from openlab.operations.show.source import Source
from openlab.show import pages
from openlab.show.links import Links
from openlab.workspace import Workspace
from tests.support.lab import until
from tests.support.ledgers import open_ledger
from tests.support.studies import quick_proposal
from tests.support.tampering import cut, tamper

EDIT = "UPDATE nodes SET body = replace(body, 'first', 'worst')"
DAMAGE = {
    "emptied": lambda file: file.write_bytes(b""),
    "removed": lambda file: file.unlink(),
    "halved": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "cut": cut,
    "edited": lambda file: tamper(file, EDIT),
    "rechained": lambda file: tamper(file, EDIT, rechain=True),
    "overwritten": lambda file: file.write_bytes(file.read_bytes().replace(b"first", b"worst")),
}


def written(tmp_path):
    ledger, env = open_ledger(tmp_path / "lab"), {"HOME": str(tmp_path)}
    ledger.last_head.watch(env)
    for text in ("first", "second"):
        ledger.append(Entry("memo", "", {"text": text, "file": ledger.objects.put(b"kept")}))
    ledger.close()
    return Workspace(tmp_path / "lab"), env


@pytest.mark.parametrize("short_nodes", [1, 100])
@pytest.mark.parametrize("how", DAMAGE)
def test_damage_shows_though_the_record_passed_just_before(tmp_path, monkeypatch, how, short_nodes):
    monkeypatch.setattr(soundness, "SHORT_NODES", short_nodes)
    workspace, env = written(tmp_path)
    assert soundness.require_sound(workspace, env) == 3
    DAMAGE[how](workspace.ledger_file)
    for _ in range(2):
        with pytest.raises(Refusal, match="record-altered"):
            soundness.require_sound(workspace, env)


def test_an_emptied_ledger_shows_where_no_head_is_kept(tmp_path):
    workspace, _ = written(tmp_path)
    DAMAGE["emptied"](workspace.ledger_file)
    with pytest.raises(Refusal, match="the ledger is empty"):
        soundness.require_sound(workspace, {"HOME": str(tmp_path / "other")})
    assert soundness.require_sound(Workspace.create(tmp_path / "new"), {"HOME": str(tmp_path)}) == 0


def test_a_long_chain_is_checked_again_only_after_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr(soundness, "SHORT_NODES", 1)
    workspace, env = written(tmp_path)
    checks = []
    monkeypatch.setattr(verify, "chain", checks.append)
    for _ in range(3):
        soundness.require_sound(workspace, env)
    assert len(checks) == 1
    verify.damage_mark(workspace.ledger_file).write_text("a verification failed")
    soundness.require_sound(workspace, env)
    assert len(checks) == 2


def test_a_page_on_a_live_record_checks_it_again_before_its_last_check_lapses(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(soundness, "SHORT_NODES", 1)
    monkeypatch.setattr(Source, "_is_served", lambda _: True)
    monkeypatch.setattr(source, "_SOUND_S", 1000)
    workspace, _ = written(tmp_path)
    (page := Source(workspace)).require_sound()
    DAMAGE["edited"](workspace.ledger_file)
    page.require_sound()
    monkeypatch.setattr(source, "_SOUND_S", 4000)  # Of which less than a third is left.
    with pytest.raises(Refusal, match="record-altered"):
        until(page.require_sound)


def test_no_door_shows_an_altered_score_and_all_name_a_lost_file(lab, monkeypatch):
    monkeypatch.setenv("HOME", str(lab.home))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    quick_proposal(lab)
    lab.signed("propose approve s --reason Tonight")
    best = lab.ok("propose execute s")["hypotheses"][0]["best"]
    workspace = Workspace(lab.root)
    source = Source(workspace)

    def shown(path):
        return pages.whole(source, Links("token"), path, {})

    rows = workspace.objects.glob(f"*/{lab.nodes('dataset')[0].data['research'][9:]}")
    shutil.move(stored := next(rows), lab.home / "aside")
    assert "damaged" not in shown("studies/s")
    assert lab.refused("study verify")["code"] == "record-altered"
    assert "missing" in lab.call("study status", name="s")["damage"]
    assert "DAMAGED" in lab.run("status").stderr
    assert "The record is damaged" in shown("studies/s")
    for form in ("markdown", "html"):
        assert "DAMAGED" in (lab.root / lab.ok("propose report s")["files"][form]).read_text()
    shutil.move(lab.home / "aside", stored)
    lab.ok("study verify")
    assert "damage" not in lab.call("study status", name="s")

    edit = f"UPDATE nodes SET body = replace(body, '{best['value']!r}', '0.001234')"
    tamper(workspace.ledger_file, edit)
    doors = ["study status s", "propose report s", f"study adopt {best['result']}", "page"]
    for door in [*doors, "study run s --set lags=2", "mirror"]:
        assert lab.refused(door)["code"] == "record-altered", door
    with pytest.raises(Refusal, match="record-altered"):
        shown("studies/s")
    assert "The record is damaged" in shown(f"nodes/{best['result']}")

    lab.ok("supervisor stop")
    assert lab.refused("study tree s")["code"] == "record-altered"
    workspace.ledger_file.write_bytes(b"")
    for door in ("status", "context", "agent list"):
        assert lab.refused(door)["code"] == "record-altered", door
    lab.ok("doctor --restore")
    restored = lab.ok("status")
    assert restored["studies"][0]["best"]["value"] == best["value"] and "damage" not in restored
