"""A folder of files is staged as copies, whose names, times and order say nothing."""

import os
import re
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from openlab.errors import Refusal
from openlab.studies.data import links, materialise, places
from openlab.studies.data.split import FOLD
from tests.support.datasets import plan_of

NAMES = [f"{kind}/{kind}_{n:03}.PNG" for kind in ("cat", "dog") for n in range(25)]


def folder_of(shelf, names=NAMES, top="pets"):
    for name in names:
        (path := shelf.root / top / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(os.path.basename(name))
    return shelf.root / top


def add(shelf, folder, split=None, **data):
    return shelf.add(folder, "tabular", {"folds": 1, **(split or {})}, "accuracy", **data)


def staged(shelf, made, part):
    return list(links.checked(shelf.workspace, made["files"][part]).iterdir())


def test_files_are_copied_under_names_that_hide_their_label(shelf):
    folder = folder_of(shelf, [*NAMES, "cat/.DS_Store", "dog/Thumbs.db", "README"])
    made = add(shelf, folder)
    assert (made["rows"], made["columns"]) == (50, ["path", "y"]) and "1 of the" in made["notes"][0]
    shown, scored, held = shelf.parts(made, "path")
    research = staged(shelf, made, "research")
    assert {path.name for path in research} == shown | scored and len(held) == 10
    assert {path.name for path in staged(shelf, made, "exploration")} == shown
    for path in research:
        assert re.fullmatch(r"[0-9a-f]{32}\.png", path.name)
        assert not path.samefile(folder / path.read_text()[:3] / path.read_text())
    for row in pd.read_csv(shelf.root / ".openlab/exploration/s0.csv").itertuples():
        assert (shelf.root / row.path).read_text().startswith(row.y)
    assert {path.name for path in shelf.root.glob(".openlab/exploration/*/*")} == shown


def test_formats_that_tell_the_class_are_refused_unless_the_plan_allows_them(shelf):
    by_class = [name.replace(".PNG", ".jpg") if "cat" in name else name for name in NAMES]
    with pytest.raises(Refusal, match=r"\(.jpg, .png\) alone give the class of 100%"):
        add(shelf, folder := folder_of(shelf, by_class))
    assert add(shelf, folder, mixed_formats=True)["rows"] == 50
    by_lot = [f"{kind}/{kind}{n}.{'jpg' if n % 3 else 'png'}" for kind in "ab" for n in range(25)]
    assert add(shelf, folder_of(shelf, by_lot, "mixed"))["rows"] == 50


def test_a_changed_file_is_caught_even_with_its_size_and_time_put_back(shelf):
    made = add(shelf, folder_of(shelf))
    link = staged(shelf, made, "research")[0]
    text, before = link.read_text(), link.stat()
    (shelf.root / "pets" / text[:3] / text).write_text("the original is its owner's")
    assert link in staged(shelf, made, "research")
    link.chmod(0o644)
    link.write_text(text.upper())
    os.utime(link, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(Refusal, match="has changed"):
        staged(shelf, made, "research")
    link.write_text(text)
    assert link in staged(shelf, made, "research")
    link.unlink()
    with pytest.raises(Refusal, match="has changed or gone"):
        staged(shelf, made, "research")


def test_renamed_files_are_the_same_data_and_a_twin_is_left_out(shelf):
    first = add(shelf, folder := folder_of(shelf))
    for number, name in enumerate(NAMES):
        (folder / name).rename(folder / name[:3] / f"{number}.png")
    (folder / "cat/again.png").write_text((folder / "cat/0.png").read_text())
    second = add(shelf, folder, {"seed": 9})
    assert second["pool"] == first["pool"] and second["rows"] == 50
    assert shelf.parts(second, "path") == shelf.parts(first, "path")


SPELLINGS = [
    str,
    os.path.basename,
    lambda n: n[4:-4],
    lambda n: f"C:\\pets\\{n}".replace("/", "\\"),
]


@pytest.mark.parametrize("spelt", SPELLINGS)
def test_labels_name_files_as_people_do(shelf, spelt):
    rows = [f"{name[:3]}s;{spelt(name)};{n}" for n, name in enumerate(NAMES)]
    (shelf.root / "labels.csv").write_text("\n".join(["y;image;age", *rows]), "utf-8-sig")
    made = add(shelf, folder_of(shelf), labels="../labels.csv")
    assert made["columns"] == ["path", "y", "age"] and made["rows"] == 50
    for row in pd.read_csv(shelf.root / ".openlab/exploration/s0.csv").itertuples():
        assert (shelf.root / row.path).read_text() == os.path.basename(NAMES[row.age])


@pytest.mark.parametrize("lost", ["cat/none.png", "dog/cat_000.PNG"])
def test_a_label_for_no_file_is_refused_with_its_line(shelf, lost):
    rows = [f"{name},{name[:3]}" for name in (*NAMES[1:], lost)]
    (shelf.root / "labels.csv").write_text("\n".join(["file,y", *rows]))
    with pytest.raises(Refusal, match=f"line 51: file '{lost}'"):
        add(shelf, folder_of(shelf), labels="../labels.csv")


def test_folders_named_train_and_test_are_the_split(shelf):
    for part, names in (("train", NAMES[::2]), ("test", NAMES[1::2])):
        folder_of(shelf, names, f"pets/{part}")
    wanted = {os.path.basename(name) for name in NAMES[1::2]}
    for folder, split in (("pets", None), ("pets/train", {"holdout_file": "../pets/test"})):
        shelf.nodes.clear()
        made = add(shelf, shelf.root / folder, split)
        assert {path.read_text() for path in staged(shelf, made, "holdout")} == wanted


def test_files_on_another_file_system_are_copied_too_and_chosen_links_lie_beside_them(shelf):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        made = add(shelf, folder := folder_of(shelf, top=f"{far}/pets"))
        assert os.stat(far).st_dev != shelf.root.stat().st_dev and os.listdir(far) == ["pets"]
        assert all(path.is_relative_to(shelf.root) for path in staged(shelf, made, "research"))
        made = linked(shelf, folder)
        assert all(path.is_relative_to(far) for path in staged(shelf, made, "research"))
        assert "Agents get no files" in made["notes"][-1]


MANY = [f"{kind}/{kind}_{n:03}.png" for kind in ("cat", "dog") for n in range(200)]


def linked(shelf, folder):
    plan = plan_of("tabular", {"folds": 1}, "accuracy")
    return materialise.materialise(shelf.workspace, "linked", plan, folder, may_link=True)


def class_by_class(shelf):
    folder = folder_of(shelf, MANY)
    for number, name in enumerate(MANY):
        os.utime(folder / name, (number, number))
        (folder / name).chmod(0o600 if name.startswith("cat") else 0o644)
    return folder


def best_guess(folder):
    """The highest AUC, either way, that anything but the files' contents gives."""
    paths = [Path(entry.path) for entry in os.scandir(folder)]
    fields = ("st_mtime_ns", "st_ctime_ns", "st_ino", "st_nlink", "st_mode")
    clues = [[getattr(path.stat(), field) for path in paths] for field in fields]
    is_cat = [path.read_text().startswith("cat") for path in paths]
    ranks = (pd.Series(clue).rank() for clue in (*clues, range(len(paths))))
    return max(0.5 + abs(roc_auc_score(is_cat, rank) - 0.5) for rank in ranks)


def test_no_time_inode_number_or_order_follows_the_class(shelf):
    made = add(shelf, class_by_class(shelf))
    parts = [made["files"][part] for part in ("holdout", "research")]
    assert best_guess(links.checked(shelf.workspace, parts[1])) < 0.7
    assert best_guess(links.gather(shelf.workspace, parts, "look")) < 0.7
    rows = materialise.load(shelf.objects, made["research"]).query(f"{FOLD} == 0")
    assert abs(roc_auc_score(rows["y"] == "cat", range(len(rows))) - 0.5) < 0.3


def test_the_same_data_is_copied_once(shelf):
    first = staged(shelf, add(shelf, folder := folder_of(shelf)), "research")
    inodes = {path: path.stat().st_ino for path in first}
    os.link(first[0], shelf.root / "kept")  # So that no new file could take its number.
    again = staged(shelf, add(shelf, folder), "research")
    assert {path: path.stat().st_ino for path in again} == inodes


def test_links_from_an_earlier_release_become_copies(shelf):
    parts = linked(shelf, class_by_class(shelf))["files"]
    shown = places.exploration_files(shelf.workspace, "linked")
    assert best_guess(links.checked(shelf.workspace, parts["research"])) == 1
    links.replace_with_copies(shelf.workspace, parts, shown)
    folders = [shown, *(links.checked(shelf.workspace, parts[p]) for p in parts if p != "holdout")]
    assert max(map(best_guess, folders)) < 0.75
    assert {path.stat().st_nlink for path in shelf.root.glob("pets/*/*")} == {1}


def test_files_that_do_not_fit_are_refused_before_one_is_copied(shelf, monkeypatch):
    folder, disk = folder_of(shelf), list(os.statvfs(shelf.root))
    disk[4] = 100  # Free blocks.
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result(disk))
    with pytest.raises(Refusal, match=r"not enough space(?s:.*)study allow-links"):
        add(shelf, folder)
    assert list(shelf.root.glob(".openlab/copies/*")) == []
    assert len(staged(shelf, linked(shelf, folder), "holdout")) == 10
