"""A table as people save it is the clean table, or the error names the cause."""

import datetime
import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from openlab.errors import Refusal
from openlab.studies.data import columns, limits, tables
from openlab.studies.plans import plan as plans
from openlab.studies.plans.plan import Data
from tests.support.studies import quick_study

HEADER = ["date", "shop", "land", "città", "y"]
DAYS = [datetime.date(2024, 1, 10) + datetime.timedelta(day) for day in range(6)]
SHOPS = ["007", "012", "7", "100", "007", "031"]
LANDS = ["NA", "DE", "NA", "FR", "None", "DE"]
TOWNS = ["Zürich", "Köln", "a, b", "Besançon", 'the "Bay"', "Köln"]
Y = [1234.5, -2.25, 3.0, 0.125, 1000000.75, 6.5]
ROWS = list(zip(DAYS, SHOPS, LANDS, TOWNS, Y, strict=True))


def text(separator=",", day=str, number=str, end="\n"):
    def cell(value):
        return '"' + value.replace('"', '""') + '"' if {separator, '"'} & set(value) else value

    rows = [HEADER, *([day(d), s, land, town, number(y)] for d, s, land, town, y in ROWS)]
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def german(y):
    return f"{y:,}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    def read(content, temporal=True, classes=False, **data):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        about = Data(**{"target": "y", "time": "date" if temporal else None, **data})
        table = tables.read(tmp_path / "t", columns.named(about), about.sheet)
        return columns.typed(table, about, temporal, classes).reset_index(drop=True)

    return read


def test_ids_and_text_survive(read):
    frame = read(text())
    assert [list(frame[name]) for name in HEADER[1:]] == [SHOPS, LANDS, TOWNS, Y]
    assert list(frame["date"].dt.date) == DAYS


SAVED = {
    "tabs": lambda: text("\t"),
    "semicolons and decimal commas": lambda: text(";", number=lambda y: str(y).replace(".", ",")),
    "thousands points": lambda: text(";", number=german),
    "thousands commas": lambda: text(number="{:,}".format),
    "currency": lambda: text(number="${}".format),
    "bom": lambda: text(end="\r\n").encode("utf-8-sig"),
    "cp1252": lambda: text().encode("cp1252"),
    "utf-16": lambda: text("\t").encode("utf-16"),
    "old mac": lambda: text(end="\r"),
    "sep line": lambda: "sep=;\n" + text(";"),
    "title rows": lambda: "Sales report,,,,\nExported in 2024\n\n" + text(),
    "a row of units": lambda: text().replace("\n", "\n,-,,,EUR\n", 1),
    "empty rows": lambda: text(end="\n,,,,\n\n"),
    "a total and a note": lambda: text() + "Total,,,,1001242.6\nSource: the tills\n",
    "header in capitals": lambda: text().replace("date,", " DATE ,").replace(",y\n", ",Y\n"),
    "newest first": lambda: "".join([(ls := text().splitlines(True))[0], *ls[:0:-1]]),
    "day first": lambda: text(day="{:%d.%m.%Y}".format),
    "month first": lambda: text(day="{:%m/%d/%y}".format),
    "month names": lambda: text(day="{:%a, %b %d, %Y}".format),
    "compact dates": lambda: text(day="{:%Y%m%d}".format),
    "midnight in a zone": lambda: text(day="{}T01:00:00+01:00".format),
    "pandas' index": lambda: pd.DataFrame(ROWS, columns=HEADER).to_csv(),
    "parquet": lambda: pd.DataFrame(ROWS, columns=HEADER).to_parquet(),
    "xlsx": lambda: workbook([["Sales report"], [], HEADER, *ROWS], [["A remark"]]),
}


@pytest.mark.parametrize("how", SAVED)
def test_it_reads_like_the_clean_file(read, how):
    pd.testing.assert_frame_equal(read(SAVED[how]()), read(text()))


AMBIGUOUS = "date,y\n01/02/2024,1\n01/03/2024,2\n"
REFUSED = {
    "ambiguous dates": (AMBIGUOUS, "line 2: date '01/02/2024' is ambiguous", "--dates"),
    "ambiguous mark": ("date;y\n2024-01-01;1.234\n", "line 2: y '1.234'", "--decimal"),
    "a time twice": (text() + "2024-01-11,1,a,b,5\n", "line 8", "one row for each time"),
    "text in the target": ("Title\n" + text().replace("3.0", "tbd"), "line 5: y 'tbd'", "number"),
    "no target": (text().replace("3.0", ""), "line 4: y is empty", "Fill it in"),
    "no such day": (text().replace("01-12", "02-30"), "line 4: date '2024-02-30'", "YYYY-MM-DD"),
    "a cell too many": (text().replace("DE,Köln,-", "DE,Köln,x,-"), "line 3: 6 cells", "quote"),
    "an open quote": (text() + '2024-02-01,1,"a,b,5\n', "line 8", "Close every quote"),
    "a column twice": (text().replace("land", "shop"), "second column named 'shop'", "Rename"),
    "another column": (text().replace(",y\n", ",z\n"), "no column named 'y'", "città, z"),
    "nothing": ("", "is empty", "Save"),
    "only a header": ("date,y\n", "no rows", "header"),
    "old excel": (b"\xd0\xcf\x11\xe0....", "Excel", "xlsx"),
    "cut parquet": (b"PAR1....", "damaged", "again"),
    "cut workbook": (b"PK\3\4....", "damaged", "xlsx"),
    "json": ('[{"y": 1}]', "JSON", "CSV"),
}


@pytest.mark.parametrize("how", REFUSED)
def test_the_error_names_the_place_and_the_fix(read, how):
    content, message, fix = REFUSED[how]
    with pytest.raises(Refusal) as error:
        read(content)
    assert error.value.code == "bad-data"
    assert message in error.value.message and fix in error.value.fix


def test_the_plan_settles_what_is_ambiguous(read):
    assert list(read(AMBIGUOUS, dates="dmy")["date"].dt.month) == [2, 3]
    assert list(read(AMBIGUOUS, dates="mdy")["date"].dt.day) == [2, 3]
    assert read("date;y\n2024-01-01;1.234\n", decimal="comma")["y"][0] == 1234
    two = workbook([HEADER, *ROWS], [HEADER, *ROWS[:2]])
    with pytest.raises(Refusal, match=r"(?s)2 tables.*S1, S2"):
        read(two)
    assert len(read(two, sheet="S2")) == 2


def test_a_column_with_nothing_in_it_is_kept(read):
    assert read("date,note,y\n2024-01-01,,1\n2024-01-02,,2\n")["note"].isna().all()


def test_na_is_a_class_and_a_group(read):
    frame = read("g,y\n1,1\nNA,NA\n2,2\n", temporal=False, classes=True, group="g")
    assert list(frame["g"]) == list(frame["y"]) == ["1", "NA", "2"]


def test_what_is_too_large_is_refused_unread(read, tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(limits.BYTES_MAX + 1)
    with pytest.raises(Refusal, match="the limit is 1,024 MB"):
        tables.read(tmp_path / "huge")
    with pytest.raises(Refusal, match="the limit is 5,000,000"):
        read("date,y\n" + "1,1\n" * 50_000 + '"' + "\n" * limits.ROWS_MAX)
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sheet.xml", bytes(limits.WORKBOOK_BYTES_MAX + 1))
    with pytest.raises(Refusal, match="unpacked"):
        read(bomb.getvalue())


def test_flags_reach_the_plan_which_reads_the_same_from_any_editor(lab):
    days = [f"0{month}/0{day}/2024;{day};{month},5" for month in range(1, 9) for day in range(1, 9)]
    lab.write("table.csv", "\n".join(["Report", "date;x;y", *days]))
    quick_study(lab, flags="--dates mdy")
    made = lab.ok("study materialise s")
    assert made["rows"] == 64 and "line 2" in made["notes"][0]
    plan, path = plans.read(lab.root, "s"), lab.root / "s/study.toml"
    saved = "# Zürich\r\n" + path.read_text().replace("\n", " \r\n")
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        path.write_bytes(saved.encode(encoding))
        assert plans.read(lab.root, "s") == plan


def test_a_new_plan_spells_columns_as_the_file_does_since_the_persons_code_knows_no_other(lab):
    rows = [f"2024-01-{day:02},{day % 7},{day}.5" for day in range(1, 29)]
    lab.write("table.csv", "\n".join(["Day,Is Open,Net Sales", *rows]))
    flags = "--data table.csv --target net_sales --time day --known is_open"
    lab.ok(f"study new s --template temporal {flags}")
    data = plans.read(lab.root, "s").data
    assert (data.target, data.time, list(data.known)) == ("Net Sales", "Day", ["Is Open"])
    assert "'Net Sales'" in (lab.root / "s/model.py").read_text()
