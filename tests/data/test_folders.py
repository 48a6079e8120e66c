"""A folder of files is staged by links, whose names say nothing."""

import os
import re
import tempfile

import pandas as pd
import pytest

from openlab.errors import Refusal
from openlab.studies.data import links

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


def test_files_are_linked_under_names_that_hide_their_label(shelf):
    folder = folder_of(shelf, [*NAMES, "cat/.DS_Store", "dog/Thumbs.db", "README"])
    made = add(shelf, folder)
    assert (made["rows"], made["columns"]) == (50, ["path", "y"]) and "1 of the" in made["notes"][0]
    shown, scored, held = shelf.parts(made, "path")
    research = staged(shelf, made, "research")
    assert {path.name for path in research} == shown | scored and len(held) == 10
    assert {path.name for path in staged(shelf, made, "exploration")} == shown
    for path in research:
        assert re.fullmatch(r"[0-9a-f]{32}\.png", path.name)
        assert path.samefile(folder / path.read_text()[:3] / path.read_text())
    for row in pd.read_csv(shelf.root / ".openlab/exploration/s0.csv").itertuples():
        assert (shelf.root / row.path).read_text().startswith(row.y)
    assert {path.name for path in shelf.root.glob(".openlab/exploration/*/*")} == shown


def test_a_changed_file_is_caught_even_with_its_size_and_time_put_back(shelf):
    made = add(shelf, folder_of(shelf))
    link = staged(shelf, made, "research")[0]
    text, before = link.read_text(), link.stat()
    source = shelf.root / "pets" / text[:3] / text
    source.write_text(text.upper())
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(Refusal, match="has changed"):
        staged(shelf, made, "research")
    source.write_text(text)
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


def test_on_another_file_system_the_links_lie_beside_the_folder(shelf):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        made = add(shelf, folder_of(shelf, top=f"{far}/pets"))
        assert os.stat(far).st_dev != shelf.root.stat().st_dev
        assert all(path.is_relative_to(far) for path in staged(shelf, made, "research"))
        assert "Agents get no files" in made["notes"][-1]
