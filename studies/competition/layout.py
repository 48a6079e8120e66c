"""Works out from a competition's folder what to learn from, and what to predict. In a worker."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from openlab import files
from openlab.errors import Refusal, usage
from openlab.studies.competition import description
from openlab.studies.competition.sample import Sample
from openlab.studies.competition.terms import ByTime, Layout, class_named, label
from openlab.studies.data import columns, dates, numbers, tables
from openlab.studies.data.limits import bad_data
from openlab.studies.data.tables import RawTable, folded
from openlab.studies.statistics.metrics import METRICS

_TABLE = r"\.((csv|tsv|jsonl)(\.gz)?|parquet|xlsx)"
_OF_FILES = r"([_-]?(images?|files|audio))?/"
_OF_TIME = re.compile(r"(?i:.*(date|time|year|month|week|day|period).*|ds|t)|.*DT")
_LATEST = 0.7, 0.9  # The shares of the times before the scored ones, and before the held-out ones.
_TIMES_MIN = 2  # To train on, and to score.
_POSITIVE = {"0 1": "1", "-1 1": "1", "false true": "true", "no yes": "yes", "n y": "y"}


def read(
    folder: Path,
    target: str | None,
    metric: str | None,
    positive: str | None,
    encoding: str | None = None,
) -> Layout:
    text = files.escaped(_find(folder, r"description\.md", "description.md").read_bytes())
    sample_path = _find(folder, rf"sample.?submission.*{_TABLE}", "sample_submission.csv")
    train_path = _find(folder, rf"(train|(train[_-]?)?labels){_TABLE}", "train.csv")
    train_files = _optional(folder, rf"train{_OF_FILES}")
    if train_files:
        test_path = _find(folder, rf"test{_OF_FILES}", f"test/ beside {train_files.name}/")
    else:
        test_path = _find(folder, rf"test{_TABLE}", "test.csv")
    asked = tables.read(sample_path, encoding=encoding)
    test = None if train_files else tables.read(test_path, encoding=encoding)
    given = list(test.cells) if test else []
    sample = Sample(asked, _id_column(asked, given), encoding)
    sample.places(test_path)
    train = tables.read(train_path, [*given, *asked.cells], encoding=encoding)
    target = target or _target(train, sample, [*given, sample.id])
    columns.require(train, [target])
    if target in given:
        message = f"{test_path.name} has the target, {target}"
        raise bad_data(message, "Give the competition's public folder, or another --target.")
    metric = metric or description.metric_of(text)
    by_time = _by_time(train, test, sample.id) if test else None
    has_ids = sample.id in given and sample.id in train.cells
    is_a_series = by_time and has_ids and (by_time.time == sample.id or _repeat(train, sample.id))
    return Layout(
        description=text,
        train=train_files or train_path,
        labels=train_path if train_files else None,
        test=test_path,
        sample=sample_path,
        id=sample.id,
        target=target,
        metric=metric,
        group=sample.id if has_ids and not is_a_series else None,
        positive=_positive(train, target, sample, metric, positive),
        unusable=[n for n in train.cells if n not in (*(given or [sample.id]), target)],
        encoding=encoding,
        by_time=by_time,
    )


def _repeat(table: RawTable, name: str) -> bool:
    return len(table.cells[name].unique()) < len(table.lines)


def _by_time(train: RawTable, test: RawTable, id_: str) -> ByTime | None:
    """On a random split, a model could fill in between days that it knows, and be chosen for it."""
    found = []
    for name in filter(train.cells.__contains__, test.cells):
        is_named_so = name != id_ and _OF_TIME.fullmatch(name)  # Ids grow, whatever the times do.
        if is_named_so or dates.are_most(train.cells[name]):
            with suppress(Refusal):
                past, later = _times(train, test, name)
                times = past.drop_duplicates().sort_values()
                held = int(len(times) * _LATEST[1])
                scored = min(int(len(times) * _LATEST[0]), held - _TIMES_MIN)
                if past.max() <= later.min() and scored >= _TIMES_MIN:
                    cuts = map(dates.spelt, times.iloc[[scored, held]])
                    found.append((len(times), ByTime(name, *cuts)))
    return max(found)[1] if found else None


def _times(train: RawTable, test: RawTable, name: str) -> tuple[pd.Series, pd.Series]:
    """Read as one column, since a few test rows may not show whether the day or month is first."""
    cells = pa.chunked_array([*train.cells[name].chunks, *test.cells[name].chunks])
    both = replace(train, cells={name: cells}, lines=np.concatenate([train.lines, test.lines]))
    times = columns.as_times(both, name)
    return times[: len(train.lines)], times[len(train.lines) :]


def write_usable(layout: Layout, path: Path) -> None:
    """The training table without the columns that the test rows lack."""
    table = tables.read(
        layout.labels or layout.train, [layout.id, layout.target], encoding=layout.encoding
    )
    unusable = set(map(folded, layout.unusable))
    kept = {n: cells for n, cells in table.cells.items() if folded(n) not in unusable}
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=table.separator or ",")  # It tells a decimal comma.
        writer.writerow(kept)
        writer.writerows(zip(*(cells.to_pylist() for cells in kept.values()), strict=True))


def _entries(folder: Path) -> list[str]:
    try:
        return sorted(path.name + "/" * path.is_dir() for path in folder.iterdir())
    except OSError as error:
        fix = "Give --data the folder that has the competition's description.md."
        raise bad_data(f"{folder} cannot be read: {error.strerror}", fix) from None


def _optional(folder: Path, pattern: str) -> Path | None:
    found = [name for name in _entries(folder) if re.fullmatch(pattern, name, re.IGNORECASE)]
    if found[1:]:
        raise bad_data(f"{folder} has both {found[0]} and {found[1]}", "Keep one of them there.")
    return folder / found[0] if found else None


def _find(folder: Path, pattern: str, usual: str) -> Path:
    if (found := _optional(folder, pattern)) is None:
        has = ", ".join(_entries(folder)[:20]) or "nothing"
        fix = f"It has {has}. Give --data a competition's public folder, with archives unpacked."
        raise bad_data(f"{folder} has no {usual}", fix)
    return found


def _id_column(asked: RawTable, given: Sequence[str]) -> str:
    """The one that the test rows have too, or else the first."""
    if len(asked.cells) < 2:
        fix = "Give it a named column of ids, and one for the answers."
        raise bad_data(f"{asked.name} has only one column", fix)
    shared = set(map(folded, given))
    return next((n for n in asked.cells if folded(n) in shared), next(iter(asked.cells)))


def _target(train: RawTable, sample: Sample, inputs: Sequence[str]) -> str:
    """The column that the sample names, or else the only one that the test rows lack."""
    named = [name for name in sample.answers if name in train.cells]
    if named[1:]:
        raise bad_data(
            f"{sample.table.name} asks for {len(named)} targets, and a study has one",
            "Benchmark mode cannot enter this competition.",
        )
    choices = named or [name for name in train.cells if name not in inputs]
    if len(choices) != 1:
        fix = f"Give it as --target. {columns.listed(train)}"
        raise usage(f"it is not clear which column of {train.name} is the target", fix)
    return choices[0]


def _positive(
    train: RawTable, target: str, sample: Sample, metric: str, chosen: str | None
) -> str | None:
    """The class whose probability a single column holds. Checks that the columns can be filled."""
    cells, answers = train.cells[target], sample.answers
    classes = sorted(cells.unique().to_pylist())
    if numbers.are_plain(cells) or set(map(label, classes)) <= {"true", "false"}:
        classes = sorted(set(map(label, classes)))  # As the study has them.
    form, columns_for = METRICS[metric].form, {class_named(name, classes) for name in answers}
    if answers[1:] and not (METRICS[metric].for_classes and set(classes) <= columns_for):
        raise bad_data(
            f"{sample.table.name} has {len(answers)} columns to fill, and they are not the classes "
            f"of {target} under {metric}",
            "Check --target and --metric. A study has one target.",
        )
    if answers[1:] or form != "probabilities":
        if chosen:
            raise usage("--positive is for one column of probabilities", "Leave it out.")
        return None
    if len(classes) != 2:
        message = f"{target} has {len(classes):,} classes, and {metric} gets one column"
        raise usage(message, "Check --target, or give another --metric.")
    usual = _POSITIVE.get(" ".join(sorted(map(label, classes))), answers[0])
    if (positive := class_named(chosen or usual, classes)) is None:
        raise usage(
            f"it is not clear which class of {target} the submission gives the probability of",
            f"Give --positive {' or '.join(sorted(classes))}.",
        )
    return str(positive)
