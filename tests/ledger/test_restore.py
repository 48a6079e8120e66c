import shutil
import subprocess

import pytest

from openlab.errors import Refusal
from openlab.ledger import heads
from openlab.ledger.nodes import Entry
from openlab.ledger.record import Record
from openlab.ledger.verify import verify
from openlab.operations.checks import record as doctor
from openlab.operations.checks.finding import Site
from openlab.workspace import Workspace
from tests.support.ledgers import open_ledger
from tests.support.scripts import script_study
from tests.support.tampering import cut, tamper

EDIT = "UPDATE nodes SET body = replace(body, '1.5', '0.5') WHERE seq = 2"


class Place:
    def __init__(self, folder):
        self.workspace = Workspace(folder / "lab")
        self.site = Site(self.workspace, {"HOME": str(folder / "home")})
        self.file = self.workspace.ledger_file
        ledger = self.writer()
        self.code = ledger.objects.path(code := ledger.objects.put(b"alpha = 1\n"))
        snapshot = ledger.objects.put_json({"s/model.py": {"content": code}})
        ledger.append(Entry("note", "", {"score": 1.5, "snapshot": snapshot}))
        self.head = ledger.append(Entry("note", "", {})).hash
        ledger.close()
        (self.backup,) = heads.folder(self.site.env).parent.glob("backups/*")

    def writer(self):
        ledger = open_ledger(self.workspace.root)
        ledger.witness.watch(self.site.env)
        return ledger

    def state(self):
        (finding,) = doctor.check(self.site)
        return finding.state


def overwrite(path, content):
    path.unlink()
    path.write_bytes(content)


DAMAGE = {
    "edited": lambda p: tamper(p.file, EDIT),
    "rechained": lambda p: tamper(p.file, EDIT, rechain=True),
    "cut": lambda p: cut(p.file),
    "garbage": lambda p: overwrite(p.file, b"not a database" * 100),
    "a stored file": lambda p: overwrite(p.code, b"alpha = 2\n"),
    "cleaned": lambda p: shutil.rmtree(p.workspace.state),
}


@pytest.mark.parametrize("how", DAMAGE)
def test_damage_is_listed_restored_kept_and_recorded(tmp_path, how):
    place = Place(tmp_path)
    assert place.state() == "ok"
    DAMAGE[how](place)
    if how != "garbage":
        place.writer().close()  # A supervisor that meets the damage must not back it up.
    damaged = (place.code if how == "a stored file" else place.file).read_bytes()
    assert place.state() == "fail"
    done = doctor.bring_back(place.site)
    assert place.state() == "ok"
    with Record.open(place.file) as record:
        assert verify(record)["nodes"] == 4 and record.has_hash(3, place.head)
        assert record.last("restore").id == done["restore"]
    kept = place.workspace.root / done["damaged"]
    assert damaged in [path.read_bytes() for path in kept.iterdir()]


def test_a_backup_that_was_changed_too_is_never_restored(tmp_path):
    place = Place(tmp_path)
    cut(place.file)
    lines, before = place.backup / "record.jsonl", place.file.read_bytes()
    lines.write_text(lines.read_text().replace('"score":1.5', '"score":0.5'))
    with pytest.raises(Refusal, match="damaged too"):
        doctor.bring_back(place.site)
    assert place.file.read_bytes() == before


def test_a_backup_that_a_crash_tore_catches_up(tmp_path):
    place = Place(tmp_path)
    lines = place.backup / "record.jsonl"
    whole = lines.read_bytes()
    lines.write_bytes(whole[:-20])
    assert place.state() == "warn"
    place.writer().close()
    assert lines.read_bytes() == whole


def test_a_sealed_study_survives_git_clean(lab):
    script_study(lab)
    result = lab.ok("study run s")["result"]
    backups = lab.home / ".local/state/openlab/backups"
    assert not list(backups.glob("*/holdout/*")), "plain held-out rows are never copied"
    lab.signed("person pin")
    lab.ok("supervisor stop")
    (lab.root / "data/table.csv").unlink()
    for words in (["init", "-q"], ["add", "s", "train.py"], ["clean", "-qxdf"]):
        subprocess.run(["git", *words], cwd=lab.root, check=True)
    assert not (lab.root / "openlab.toml").exists()
    assert "doctor --restore" in lab.run("doctor").stdout
    assert lab.ok("doctor --restore")["restored"]["found"] == "no record"
    lab.configure(record={"mlflow": False})
    assert lab.ok("doctor --restore")["restored"] is None
    assert lab.ok("study run s --set slope=2")["trial"] == 2
    assert (lab.root / ".openlab/exploration/s.csv").exists()
    assert lab.signed("study look s --result", result)["metrics"]
